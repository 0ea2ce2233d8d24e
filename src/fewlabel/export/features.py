"""Encoders and networks as a graph, from the inputs that the script gives it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from PIL import Image
from tokenizers import Tokenizer

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Schema
from fewlabel.encoders import Encoder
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
from fewlabel.encoders.text import FORMAT_1_CHARACTERS, HASHED_TERMS, TextEncoder, Tfidf
from fewlabel.export.columns import coded, date_block, hashed, table_block
from fewlabel.export.pictures import resized
from fewlabel.export.scoring import Scoring, unit, without_gaps
from fewlabel.export.values import Builder, Value, joined, with_unsigned_weights
from fewlabel.nn.networks import transforms
from fewlabel.nn.networks.trained import TrainedNetwork

_FORMS: dict[str, tuple[type, list[int | None]]] = {
    "number": (np.float64, [1, 1]),
    "date": (np.float64, [1, 1]),
    "vector": (np.float64, [1, None]),
    "category": (object, [1, 1]),
    "spelling": (object, [1, None]),
    "grams": (object, [1, None]),
    "words": (object, [1, None]),
    "tokens": (np.int64, [1, None]),
    "pixels": (np.uint8, [1, None, None, 3]),
}


@dataclass
class Features:
    schema: Schema
    graph: Builder = field(default_factory=Builder)
    inputs: list[dict[str, Any]] = field(default_factory=list)  # how the script makes each
    tokenizers: dict[str, str] = field(default_factory=dict)  # by file name

    def blocks(self, encoders: list[Encoder]) -> list[Value]:
        return [block for encoder in encoders for block in self._of(encoder)]

    def ask(self, kind: str, columns: list[Any], **details: Any) -> Value:
        name = f"{kind}_{len(self.inputs)}"
        self.inputs.append({"name": name, "kind": kind, "columns": columns} | details)
        dtype, shape = _FORMS[kind]
        return self.graph.given(name, dtype, [None, None] if "chunks" in details else shape)

    def _named(self, *roles: str) -> list[str]:
        return [column.name for column in self.schema.columns if column.role in roles]

    def _texts(self, as_one: bool = False) -> list[list[str]]:
        """The columns of one text, or of each of a pair."""
        names, is_pair = self._named("text"), self.schema.kind == "text-pair" and not as_one
        return [[name] for name in names] if is_pair else [names]

    def _of(self, encoder: Encoder) -> list[Value]:
        match encoder:
            case TableEncoder():
                return [table_block(encoder, self.schema, self.ask)]
            case DateEncoder():
                return [date_block(encoder, self.ask)]
            case ArrayEncoder():
                x = self.ask("vector", self._named("vector"))
                return [unit(without_gaps(x)) if encoder.label == "embeddings" else x]
            case ImageEncoder(Pixels(side)):
                x = self._picture(3, side, side, Image.Resampling.BILINEAR) / 255
                return [x.permute(0, 2, 3, 1).op("Flatten")]
            case ImageEncoder(ImageModel() as model):
                return [unit(self._image_vector(model))]
            case TextEncoder(model):
                texts = self._texts(isinstance(model, TunedTextModel))
                first, *others = (self._text_vector(model, columns) for columns in texts)
                if not others:
                    return [first]
                differences = [(first - others[0]).abs(), first * others[0]]
                return [joined([first, *others]), joined(differences)]
        assert isinstance(encoder, TrainedNetwork)
        from fewlabel.export import traced  # imports torch

        feed = encoder.blueprint.feed
        return traced.of_networks(encoder.networks, self._fed(feed), _example(feed))

    def _fed(self, feed: transforms.InputTransform) -> Value:
        match feed:
            case transforms.ImageTransform():
                return self._picture(*feed.shape, feed.resample) / 255
            case transforms.VectorTransform():
                return Scoring(self.blocks(feed.encoders)).of(feed.view) * feed.width**0.5
            case transforms.ColumnTransform():
                x = self.ask("vector", self._named("number", "vector"))
                return without_gaps((x - feed.center) / feed.spread).float()
            case transforms.WordTransform():
                details = {"word": transforms.WORD.pattern, "most": feed.length} | _reading(
                    feed.whole
                )
                words = self.ask("words", self._texts(), **details)
                return coded(words, feed.words, transforms.UNKNOWN)
        assert isinstance(feed, transforms.TokenTransform)
        model, texts = feed.model, self._texts()
        details = _prompting(feed.recipe) | _reading(model.whole)
        if model.whole is None or len(texts) > 1:
            file = self._tokenizer_file(feed.tokenizer, feed.tokenizer.truncation_side, model.size)
        else:
            file, details["most"] = self._tokenizer_file(feed.tokenizer), feed.most_tokens
        return self.ask("tokens", texts, tokenizer=file, **details)

    def _picture(self, *shape_and_filter: int) -> Value:
        side = max(shape_and_filter[1:3])
        return resized(self.ask("pixels", self._named("image"), side=side), *shape_and_filter)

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
        states = self._converted(engine, x)
        return joined([states.narrow(1, 0, 1).mean(1), states.narrow(1, 1, side**2).mean(1)])

    def _text_vector(self, model: Any, columns: list[str]) -> Value:
        if isinstance(model, Tfidf):
            details = _reading(model.whole) or {"most": FORMAT_1_CHARACTERS}
            terms = hashed(self.ask("grams", columns, **details)) % HASHED_TERMS
            ones = terms.new_tensor(1, np.float32).op("Expand", [1, HASHED_TERMS])
            each = terms.float() * 0 + 1
            return ones.op("ScatterElements", terms, each, axis=1, reduction="add").log()
        engine, base = text_engine(model)[0], getattr(model, "base", model)
        details = _prompting(engine.recipe) | _reading(base.whole)
        if not engine.is_limited:
            raise FewLabelError("Export needs a text model that is a transformer. Use another.")
        if base.whole is None:
            file = self._tokenizer_file(engine.tokenizer, engine.truncation_side, base.size)
        else:
            file = self._tokenizer_file(engine.tokenizer)
        layout = {"size": base.size, **engine.frame._asdict()}
        chunks = self.ask("tokens", [columns], tokenizer=file, chunks=layout, **details)
        if isinstance(engine, OnnxText):
            return unit(self._chunk_vectors(engine, chunks).mean(0, True))
        from fewlabel.export import traced  # imports torch

        example = np.full((2, engine.frame.before + 3), 1)
        return unit(traced.of_sentence_model(engine, chunks, example).mean(0, True))

    def _chunk_vectors(self, engine: OnnxText, tokens: Value) -> Value:
        padding = engine.padding_id
        counted = tokens * 0 + 1 if padding is None else 1 - tokens.eq(padding).long()
        places = counted.op("CumSum", np.int64(1)) * counted + (-1 if padding is None else padding)
        words, positions = (
            tokens.new_tensor(table, np.float32) for table in (engine.words, engine.positions)
        )
        states = self._converted(engine, words[tokens] + positions[places])
        vectors = (states.narrow(1, 0, 1) if engine.recipe.pooling == "cls" else states).mean(1)
        return unit(vectors) if engine.recipe.normalize else vectors

    def _converted(self, engine: OnnxText | OnnxImage, x: Value) -> Value:
        """In the precision that `predict` uses, so that the vectors are the same."""
        graph = onnx.load_from_string(engine.build(engine.precision == "int8"))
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


def _example(feed: transforms.InputTransform) -> np.ndarray:
    """A row to trace a network on. A text that is read in chunks has several."""
    if hasattr(feed, "shape"):
        return np.zeros((1, *feed.shape), np.float32)
    if isinstance(feed, transforms.TokenTransform) and feed.model.whole is not None:
        return np.full((1, 3 * feed.model.size), 1)
    return np.full((1, 5), 1)
