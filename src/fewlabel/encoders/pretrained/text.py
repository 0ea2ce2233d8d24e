"""Any sentence-transformers model or Hugging Face text encoder, frozen."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import stored
from fewlabel.encoders.pretrained import bert
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.encoders.pretrained.engine import Engine, encode_rows
from fewlabel.encoders.pretrained.files import read_settings, transformer_folder
from fewlabel.encoders.pretrained.reference import ModelReference
from fewlabel.encoders.pretrained.text_engines import OnnxText, TorchText
from fewlabel.encoders.pretrained.weights import digest_of

_FEWEST_TOKENS = 4
# Models that take thousands of tokens are very slow at that length, so it must be asked for.
_MOST_TOKENS_UNASKED = 512
_MOST_CHARACTERS_PER_TOKEN = 64


@stored("text-model")
@dataclass(frozen=True)
class TextModel(ModelReference):
    sort = "text"

    def encode(self, texts: list[str]) -> np.ndarray:
        """Give a float32 vector for each text, from its first `size` tokens."""
        with self.explained(self.name):
            return encode_texts(*text_engine(self), texts, self.size, f"Encoding with {self.label}")

    @property
    def is_tunable(self) -> bool:
        """Only BERT's kin are: their layers are known, and the fast path takes new weights."""
        return OnnxText.if_supported(self.checked_folder(), self.size, ()) is not None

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
    base: TextModel
    changes: dict[str, np.ndarray]  # added to the weights of these names

    @property
    def label(self) -> str:
        return f"tuned {self.base.label}"

    def encode(self, texts: list[str]) -> np.ndarray:
        with self.base.explained(self.base.name):
            return encode_texts(
                *text_engine(self), texts, self.base.size, f"Encoding with {self.label}"
            )


def encode_texts(
    engine: Engine, identity: tuple, texts: list[str], tokens: int, title: str
) -> np.ndarray:
    texts = [_clip(text, tokens) for text in texts]
    keys = [hashlib.sha256(text.encode()).digest()[:16] for text in texts]
    return encode_rows(engine, identity, texts, keys, "a", title)


def text_model(name: str) -> TextModel:
    """Find or fetch a model by hub name or folder, optionally ending in `:MOST_TOKENS`."""
    return TextModel.named(name)


@lru_cache(maxsize=2)
def text_engine(model: TextModel | TunedTextModel) -> tuple[OnnxText | TorchText, tuple]:
    base, changes = (model, {}) if isinstance(model, TextModel) else (model.base, model.changes)
    folder = base.checked_folder()
    identity = base.identity(folder)
    fast = None if has_gpu() else OnnxText.if_supported(folder, base.size, identity)
    if not changes:
        return fast or TorchText(folder, base.size), identity
    engine = fast.changed(changes) if fast else TorchText(folder, base.size, changes)
    return engine, (*identity, digest_of(changes))


def _clip(text: str, tokens: int) -> str:
    """Drop what cannot be among the first tokens, so that it is not tokenized in vain."""
    text = text[: tokens * _MOST_CHARACTERS_PER_TOKEN]
    if len(text) > 4 * tokens and (words := re.match(rf"(?:\s*+\S++){{{tokens}}}", text)):
        text = words[0]
    return text.encode(errors="replace").decode()  # Tokenizers reject lone surrogates.
