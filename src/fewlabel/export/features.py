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
from fewlabel.encoders.image import ImageEncoder, Pixels
from fewlabel.encoders.pretrained import ImageModel, TunedTextModel
from fewlabel.encoders.pretrained.image import image_engine
from fewlabel.encoders.pretrained.image_engines import OnnxImage
from fewlabel.encoders.pretrained.text import text_engine
from fewlabel.encoders.pretrained.text_engines import OnnxText
from fewlabel.encoders.table import TableEncoder
from fewlabel.encoders.text import HASHED_TERMS, TextEncoder, Tfidf
from fewlabel.export.columns import coded, hashed, table_block
from fewlabel.export.pictures import resized
from fewlabel.export.scoring import Scoring, unit, without_gaps
from fewlabel.export.values import Builder, Value, joined, with_unsigned_weights
from fewlabel.networks import feeds
from fewlabel.networks.trained import TrainedNetwork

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
_SOME_TOKENS = np.full((1, 5), 1)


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
        return self.graph.given(name, *_FORMS[kind])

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
        example = np.zeros((1, *feed.shape), np.float32) if hasattr(feed, "shape") else _SOME_TOKENS
        return traced.of_networks(encoder.networks, self._fed(feed), example)

    def _fed(self, feed: feeds.Feed) -> Value:
        match feed:
            case feeds.PictureFeed():
                return self._picture(*feed.shape, Image.Resampling.BICUBIC) / 255
            case feeds.VectorFeed():
                return Scoring(self.blocks(feed.encoders)).of(feed.view) * feed.width**0.5
            case feeds.ColumnFeed():
                x = self.ask("vector", self._named("number", "vector"))
                return without_gaps((x - feed.center) / feed.spread).float()
            case feeds.WordFeed():
                words = self.ask("words", self._texts(), word=feeds.WORD.pattern, most=feed.length)
                return coded(words, feed.words, feeds.UNKNOWN)
        assert isinstance(feed, feeds.TokenFeed)
        return self._tokens(feed.tokenizer, feed.model.size, self._texts())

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
            terms = hashed(self.ask("grams", columns)) % HASHED_TERMS
            ones = terms.new_tensor(1, np.float32).op("Expand", [1, HASHED_TERMS])
            each = terms.float() * 0 + 1
            return ones.op("ScatterElements", terms, each, axis=1, reduction="add").log()
        engine, size = text_engine(model)[0], getattr(model, "base", model).size
        if not isinstance(engine, OnnxText):
            from fewlabel.export import traced  # imports torch

            whole = engine.model
            prefix = whole.prompts.get(whole.default_prompt_name) or ""
            tokens = self._tokens(whole.tokenizer, size, [columns], prefix)
            return unit(traced.of_sentence_model(whole, tokens, _SOME_TOKENS))
        recipe = engine.recipe
        tokens = self._tokens(engine.tokenizer, size, [columns], recipe.prompt, recipe.lower_case)
        states = self._converted(engine, tokens.new_tensor(engine.words, np.float32)[tokens])
        return unit(states.narrow(1, 0, 1 if recipe.pooling == "cls" else size).mean(1))

    def _converted(self, engine: OnnxText | OnnxImage, x: Value) -> Value:
        """In the precision that `predict` uses, so that the vectors are the same."""
        graph = onnx.load_from_string(engine.build(engine.precision == "int8"))
        return self.graph.inlined(with_unsigned_weights(graph), x)[0]

    def _tokens(
        self,
        tokenizer: Any,
        most: int,
        texts: list[list[str]],
        prefix: str = "",
        lower: bool = False,
    ) -> Value:
        backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
        if not isinstance(backend, Tokenizer):
            raise FewLabelError("Export needs a text model that has a tokenizer.json. Use another.")
        own = Tokenizer.from_str(backend.to_str())
        side = (own.truncation or {}).get(
            "direction", getattr(tokenizer, "truncation_side", "right")
        )
        own.no_padding()
        own.enable_truncation(most, direction=side)
        content = own.to_str()
        same = (name for name, other in self.tokenizers.items() if other == content)
        self.tokenizers[file := next(same, f"tokenizer-{len(self.tokenizers)}.json")] = content
        return self.ask("tokens", texts, tokenizer=file, prefix=prefix, lower=lower)
