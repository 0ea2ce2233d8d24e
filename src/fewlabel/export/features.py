"""Encoders and networks as a graph, from the inputs that the script gives it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from PIL import Image
from tokenizers import Tokenizer

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Schema
from fewlabel.encoders import Encoder, FeatureBlock
from fewlabel.encoders.array import ArrayEncoder
from fewlabel.encoders.dates import DateEncoder
from fewlabel.encoders.image import ImageEncoder, Pixels
from fewlabel.encoders.pretrained import ImageModel, TunedTextModel, WholeText
from fewlabel.encoders.pretrained.image import image_engine
from fewlabel.encoders.pretrained.image_engines import OnnxImage
from fewlabel.encoders.pretrained.long_texts import SHINGLE_WORDS, SPACED_WORD
from fewlabel.encoders.pretrained.recipe import Recipe
from fewlabel.encoders.pretrained.text import text_engine
from fewlabel.encoders.pretrained.text_engines import OnnxText
from fewlabel.encoders.table import TableEncoder
from fewlabel.encoders.text import FORMAT_1_CHARACTERS, TextEncoder, Tfidf
from fewlabel.export.columns import date_block, hashed, label_encoded, table_block
from fewlabel.export.pictures import resized
from fewlabel.export.values import (
    Builder,
    Value,
    hstack,
    nan_to_num,
    unit_rows,
    where,
    with_unsigned_weights,
)
from fewlabel.nn.networks import transforms
from fewlabel.nn.networks.trained import TrainedNetwork

_INPUT_TYPES: dict[str, tuple[type, list[int | None]]] = {
    "number": (np.float64, [None, 1]),
    "date": (np.float64, [None, 1]),
    "category": (object, [None, 1]),
    "spelling": (object, [None, None]),
    "grams": (object, [None, None]),
    "words": (object, [None, None]),
    "tokens": (np.int64, [None, None]),
    "pixels": (np.uint8, [None, None, None, 3]),
}


@dataclass
class FeatureGraph:
    """Builds the part of the graph that encodes rows, and records the inputs that it needs."""

    schema: Schema
    graph: Builder = field(default_factory=Builder)
    inputs: list[dict[str, Any]] = field(default_factory=list)  # how predict.py makes each
    tokenizers: dict[str, str] = field(default_factory=dict)  # by file name

    def blocks(self, encoders: list[Encoder]) -> list[FeatureBlock]:
        """The encoders' feature blocks, whose values are those of the graph."""
        values: list[Any] = [block for encoder in encoders for block in self._encoded(encoder)]
        return [FeatureBlock("", "columns", each) for each in values]

    def add_input(self, kind: str, columns: list[Any], **details: Any) -> Value:
        """Declare an input of this kind, which predict.py makes from these columns."""
        name = f"{kind}_{len(self.inputs)}"
        self.inputs.append({"name": name, "kind": kind, "columns": columns} | details)
        if kind == "vector":
            return self.graph.add_input(name, np.float64, [None, details["width"]])
        return self.graph.add_input(name, *_INPUT_TYPES[kind])

    def _columns(self, *roles: str) -> list[str]:
        return [column.name for column in self.schema.columns if column.role in roles]

    def _vector(self, width: int) -> Value:
        """A row's numbers, with zeros in the places where `Inputs.used_array` has them."""
        x = self.add_input("vector", self._columns("number", "vector"), width=width)
        if ignored := self.schema.ignored_positions:
            return where(x.constant(~np.isin(np.arange(width), ignored), bool), x, 0)
        return x

    def _texts(self, as_one: bool = False) -> list[list[str]]:
        """The columns of one text, or of each of a pair."""
        names, is_pair = self._columns("text"), self.schema.kind == "text-pair" and not as_one
        return [[name] for name in names] if is_pair else [names]

    def _encoded(self, encoder: Encoder) -> list[Value]:
        match encoder:
            case TableEncoder():
                return [table_block(encoder, self.schema, self.add_input)]
            case DateEncoder():
                return [date_block(encoder, self.add_input)]
            case ArrayEncoder():
                x = self._vector(self.schema.width)
                return [unit_rows(nan_to_num(x)) if encoder.label == "embeddings" else x]
            case ImageEncoder(Pixels(side)):
                x = self._picture(3, side, side, Image.Resampling.BILINEAR) / 255
                return [x.transpose(0, 2, 3, 1).op("Flatten")]
            case ImageEncoder(ImageModel() as model):
                return [unit_rows(self._image_vector(model))]
            case TextEncoder(model):
                texts = self._texts(isinstance(model, TunedTextModel))
                first, *others = (self._text_vector(model, columns) for columns in texts)
                if not others:
                    return [first]
                differences = [abs(first - others[0]), first * others[0]]
                return [hstack([first, *others]), hstack(differences)]
        assert isinstance(encoder, TrainedNetwork)
        from fewlabel.export import traced  # imports torch

        transform = encoder.blueprint.feed
        return traced.of_networks(
            encoder.networks, self._transformed(transform), _example(transform)
        )

    def _transformed(self, transform: transforms.InputTransform) -> Value:
        match transform:
            case transforms.ImageTransform():
                return self._picture(*transform.shape, transform.resample) / 255
            case transforms.VectorTransform():
                return (
                    transform.view.vectors(self.blocks(transform.encoders)) * transform.width**0.5
                ).astype(np.float32)
            case transforms.ColumnTransform():
                x = self._vector(len(transform.center))
                return nan_to_num((x - transform.center) / transform.spread).astype(np.float32)
            case transforms.WordTransform():
                details = {"word": transforms.WORD.pattern, "most": transform.length}
                words = self.add_input(
                    "words", self._texts(), **details, **_reading(transform.whole)
                )
                return label_encoded(
                    words, transform.words[: transform.exported], transforms.UNKNOWN
                )
        assert isinstance(transform, transforms.TokenTransform)
        model, texts = transform.model, self._texts()
        details = _prompting(transform.recipe) | _reading(model.whole)
        if model.whole is None or len(texts) > 1:
            file = self._tokenizer_file(
                transform.tokenizer, transform.tokenizer.truncation_side, model.size
            )
        else:
            file, details["most"] = self._tokenizer_file(transform.tokenizer), transform.most_tokens
        return self.add_input("tokens", texts, tokenizer=file, **details)

    def _picture(self, *shape_and_filter: int) -> Value:
        side = max(shape_and_filter[1:3])
        return resized(
            self.add_input("pixels", self._columns("image"), side=side), *shape_and_filter
        )

    def _image_vector(self, model: ImageModel) -> Value:
        engine, side = image_engine(model)[0], model.size
        x = (
            self._picture(engine.channels, side, side, engine.resample) * engine.gain
            - engine.offset
        )
        if not isinstance(engine, OnnxImage):
            from fewlabel.export import traced  # imports torch

            example = np.zeros((1, engine.channels, side, side), np.float32)
            return traced.of_tower(engine.tower, x, example)
        return engine.pool(self._transformer(engine, x))

    def _text_vector(self, model: Any, columns: list[str]) -> Value:
        if isinstance(model, Tfidf):
            details = _reading(model.whole) or {"most": FORMAT_1_CHARACTERS}
            terms = hashed(self.add_input("grams", columns, **details)) % model.terms
            shape = terms.op("Shape", end=1).op("Concat", [model.terms], axis=0)
            ones = terms.constant(1, np.float32).op("Expand", shape)
            each = terms.astype(np.float32) * 0 + 1
            return ones.op("ScatterElements", terms, each, axis=1, reduction="add").op("Log")
        engine, base = text_engine(model)[0], getattr(model, "base", model)
        details = _prompting(engine.recipe) | _reading(base.whole)
        if not engine.is_limited:
            raise FewLabelError("Export needs a text model that is a transformer. Use another.")
        if base.whole is None:
            file = self._tokenizer_file(engine.tokenizer, engine.truncation_side, base.size)
        else:
            file = self._tokenizer_file(engine.tokenizer)
        layout = {"size": base.size, **engine.frame._asdict()}
        chunks = self.add_input("tokens", [columns], tokenizer=file, chunks=layout, **details)
        if isinstance(engine, OnnxText):
            vectors = self._chunk_vectors(engine, chunks)
        else:
            from fewlabel.export import traced  # imports torch

            example = np.full((2, engine.frame.before + 3), 1)
            vectors = traced.of_sentence_model(engine, chunks, example)
        count = self.graph.add_optional_input(f"{chunks.name}_chunks", np.array([1], np.int64))
        width = vectors.op("Shape", start=1)
        shape = count.constant([-1]).op("Concat", count, width, axis=0)
        return unit_rows(vectors.op("Reshape", shape).mean(1))

    def _chunk_vectors(self, engine: OnnxText, tokens: Value) -> Value:
        padding = engine.padding_id
        counted = tokens * 0 + 1 if padding is None else 1 - tokens.eq(padding).astype(np.int64)
        places = counted.op("CumSum", np.int64(1)) * counted + (-1 if padding is None else padding)
        words, positions = (
            tokens.constant(table, np.float32) for table in (engine.words, engine.positions)
        )
        states = self._transformer(engine, words[tokens] + positions[places])
        vectors = (states[:, :1] if engine.recipe.pooling == "cls" else states).mean(1)
        return unit_rows(vectors) if engine.recipe.normalize else vectors

    def _transformer(self, engine: OnnxText | OnnxImage, x: Value) -> Value:
        """In the precision that `predict` uses, so that the vectors are the same."""
        int8 = engine.precision == "int8"
        graph = onnx.load_from_string(
            engine.build(int8, packed=False) if isinstance(engine, OnnxText) else engine.build(int8)
        )
        return self.graph.inlined(with_unsigned_weights(graph), x)[0]

    def _tokenizer_file(self, tokenizer: Any, side: str = "right", most: int | None = None) -> str:
        """Add a tokenizer to the export. With `most`, it cuts a text's tokens on that side."""
        backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
        if not isinstance(backend, Tokenizer):
            raise FewLabelError("Export needs a text model that has a tokenizer.json. Use another.")
        own = Tokenizer.from_str(backend.to_str())
        own.no_padding()
        own.no_truncation()
        if most is not None:
            own.enable_truncation(most, direction=side)
        content = own.to_str()
        same = (name for name, other in self.tokenizers.items() if other == content)
        self.tokenizers[file := next(same, f"tokenizer-{len(self.tokenizers)}.json")] = content
        return file


def _reading(whole: WholeText | None) -> dict[str, Any]:
    """What the script needs in order to read a text as the model does."""
    if whole is None:
        return {}
    reading = {"characters": whole.most_characters, "boilerplate": whole.boilerplate.tolist()}
    return {"whole": reading | {"word": SPACED_WORD.pattern, "shingle": SHINGLE_WORDS}}


def _prompting(recipe: Recipe) -> dict[str, Any]:
    return {"prefix": recipe.prompt, "lower": recipe.lower_case}


def _example(transform: transforms.InputTransform) -> np.ndarray:
    """A row to trace a network on. A text that is read in chunks has several."""
    if hasattr(transform, "shape"):
        return np.zeros((1, *transform.shape), np.float32)
    if isinstance(transform, transforms.TokenTransform) and transform.model.whole is not None:
        return np.full((1, 3 * transform.model.size), 1)
    return np.full((1, 5), 1)
