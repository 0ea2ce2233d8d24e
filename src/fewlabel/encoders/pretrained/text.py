"""Any sentence-transformers model or Hugging Face text encoder, frozen."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import stored
from fewlabel.encoders.pretrained import bert
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.encoders.pretrained.engine import Engine, encode_rows, engine_of
from fewlabel.encoders.pretrained.files import read_settings, transformer_folder
from fewlabel.encoders.pretrained.long_texts import WholeText, announce_old_cut, well_formed
from fewlabel.encoders.pretrained.recipe import MIXED, Recipe
from fewlabel.encoders.pretrained.reference import ModelReference
from fewlabel.encoders.pretrained.text_engines import OnnxText, Row, TorchText
from fewlabel.encoders.pretrained.weights import digest_of

_FEWEST_TOKENS = 4
# Models that take thousands of tokens are very slow at that length, so it must be asked for.
_MOST_TOKENS_UNASKED = 512
_MOST_CHARACTERS_PER_TOKEN = 64
_MOST_SPECIAL_TOKENS = 8
_TOKENIZED_AT_ONCE = 512


@stored("text-model")
@dataclass(frozen=True)
class TextModel(ModelReference):
    """A text model that takes `size` tokens at once.

    Models of format 1 have no `recipe`, which their files then give, and no `whole`: they read
    only the first `size` tokens of a text.
    """

    recipe: Recipe | None = None
    # Not compared, so that models which differ only in this share a loaded engine.
    whole: WholeText | None = field(default=None, compare=False)

    sort = "text"

    def encode(self, texts: list[str]) -> np.ndarray:
        """Give a float32 vector for each text: the mean of its chunks' vectors, if it is long."""
        return _encode(self, self, texts)

    @property
    def is_tunable(self) -> bool:
        """Only BERT's kin are: their layers are known, and the fast path takes new weights."""
        folder = self.checked_folder()
        return OnnxText.if_supported(folder, self.size, (), self.recipe_in(folder)) is not None

    def with_mixed_pooling(self) -> Self:
        """The same model, which must pool by the mean, with lower layers in its vectors too."""
        return replace(self, recipe=replace(self.recipe_in(self.checked_folder()), pooling=MIXED))

    def recipe_in(self, folder: Path) -> Recipe:
        return self.recipe or Recipe.read(folder)

    def identity(self, path: Path) -> tuple:
        # These come from files that a download may lack, so the revision does not vouch for them.
        recipe, identity = self.recipe_in(path), super().identity(path)
        if recipe.prompt or recipe.lower_case:
            identity += (recipe.prompt, recipe.lower_case)
        if recipe.pooling == MIXED:
            identity += ("mixed pooling",)
        if bert.padding_id(read_settings(path / "config.json")) is not None:
            identity += ("padding tokens take no position",)
        return identity

    @property
    def _pools_by_mean(self) -> bool:
        return self.recipe == Recipe()

    def _with_settings(self, path: Path) -> Self:
        return replace(self, recipe=Recipe.read(path), whole=WholeText())

    @staticmethod
    def _choose_size(path: Path, name: str, asked: int | None) -> int:
        path = transformer_folder(path)
        config = read_settings(path / "config.json")
        positions = config.get("max_position_embeddings") or 0
        most = positions - bert.first_position(config) if positions > 0 else 1 << 20
        if asked is None:
            own = read_settings(path / "sentence_bert_config.json").get("max_seq_length")
            own = own or read_settings(path / "tokenizer_config.json").get("model_max_length")
            return int(min(own or most, most, _MOST_TOKENS_UNASKED))
        if not _FEWEST_TOKENS <= asked <= most:
            raise FewLabelError(
                f"{name} cannot take {asked} tokens. Give a size from {_FEWEST_TOKENS} to {most}."
            )
        return asked


@stored("tuned-text-model")
@dataclass(frozen=True, eq=False)
class TunedTextModel:
    """A fine-tuned text model: a pretrained one, and the changes to its weights."""

    base: TextModel
    changes: dict[str, np.ndarray]  # added to the weights of these names

    @property
    def label(self) -> str:
        return f"tuned {self.base.label}"

    def encode(self, texts: list[str]) -> np.ndarray:
        return _encode(self, self.base, texts)


def _encode(model: TextModel | TunedTextModel, base: TextModel, texts: list[str]) -> np.ndarray:
    title = f"Encoding with {model.label}"
    with base.explained(base.name):
        engine, identity = engine_of(model, text_engine)
        if base.whole is not None:
            rows = _chunked(engine, base.whole.read(texts), base.size)
            return encode_rows(engine, identity, rows, [_key(row) for row in rows], "a", title)
        texts = [_clip(text, base.size) for text in texts]
        if any(_overlong(engine, texts, base.size)):
            announce_old_cut(base.label, f"{base.size} tokens")
        return encode_texts(engine, identity, texts, base.size, title)


def encode_texts(
    engine: Engine, identity: tuple, texts: list[str], tokens: int, title: str
) -> np.ndarray:
    """Encode texts with an engine that reads only the first `tokens` of each."""
    texts = [_clip(text, tokens) for text in texts]
    return encode_rows(engine, identity, texts, [_key(text) for text in texts], "a", title)


def text_model(name: str, whole: WholeText | None = None) -> TextModel:
    """Find or fetch a model by hub name or folder, as `NAME[@REVISION][:TOKENS_AT_ONCE]`."""
    model = TextModel.named(name)
    return replace(model, whole=whole) if whole else model


@lru_cache(maxsize=2)
def text_engine(model: TextModel | TunedTextModel) -> tuple[OnnxText | TorchText, tuple]:
    """The fastest engine that can run the model here, and the identity of its vectors."""
    base, changes = (model, {}) if isinstance(model, TextModel) else (model.base, model.changes)
    folder = base.checked_folder()
    identity = base.identity(folder)
    recipe = base.recipe_in(folder)
    fast = None if has_gpu() else OnnxText.if_supported(folder, base.size, identity, recipe)
    if not changes:
        return fast or TorchText(folder, base.size, recipe=recipe), identity
    engine = fast.changed(changes) if fast else TorchText(folder, base.size, changes, recipe)
    return engine, (*identity, digest_of(changes))


def _chunked(engine: OnnxText | TorchText, texts: list[str], size: int) -> list[Row]:
    rows: list[Row] = list(texts)
    for index, tokens in _overlong(engine, texts, size):
        if engine.frame.room(size) < 1:
            raise FewLabelError(
                f"The encoder's prompt leaves no room for a text in {size} tokens. Give a larger "
                "size after its name."
            )
        rows[index] = engine.frame.chunks(tokens, size)
    return rows


def _overlong(
    engine: OnnxText | TorchText, texts: list[str], size: int
) -> Iterator[tuple[int, list[int]]]:
    """Yield the index and the tokens of each text that does not fit into `size` tokens."""
    # A token takes at least one letter, so most short texts need not be tokenized to know.
    surely_fits = size - len(engine.recipe.prompt.encode()) - _MOST_SPECIAL_TOKENS
    unsure = [i for i, text in enumerate(texts) if len(text) > surely_fits or not text.isascii()]
    if not unsure or not engine.is_limited:
        return
    for start in range(0, len(unsure), _TOKENIZED_AT_ONCE):
        some = unsure[start : start + _TOKENIZED_AT_ONCE]
        for index, tokens in zip(some, engine.tokenize([texts[i] for i in some]), strict=True):
            if len(tokens) > size:
                yield index, tokens


def _key(row: Row) -> bytes:
    # No UTF-8 has the byte 0xff, so chunks never share a key with a text.
    content = row.encode() if isinstance(row, str) else b"\xff%d " % len(row) + row.tobytes()
    return hashlib.sha256(content).digest()[:16]


def _clip(text: str, tokens: int) -> str:
    """Drop what cannot be among the first tokens, so that it is not tokenized in vain."""
    text = text[: tokens * _MOST_CHARACTERS_PER_TOKEN]
    if len(text) > 4 * tokens and (words := re.match(rf"(?:\s*+\S++){{{tokens}}}", text)):
        text = words[0]
    return well_formed(text)
