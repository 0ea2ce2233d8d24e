"""Runs the text tower of a picture-and-text model, on captions such as "a photo of a cat"."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from fewlabel.encoders.pretrained import clip
from fewlabel.encoders.pretrained.converted import ConvertedModel, Forward
from fewlabel.encoders.pretrained.device import TorchModel, loading
from fewlabel.encoders.pretrained.files import read_settings

_PROBES = [
    "a photo of a dog.",
    "an old map of a harbor town",
    "this is a photo of a cracked phone screen.",
    "two people on bicycles, seen from above at night",
    "chest x-ray",
    "ein roter apfel",
]


def caption_engine(folder: Path, identity: tuple) -> "OnnxCaptions | TorchCaptions":
    """The fastest engine that can run the model's text tower. There are too few rows for a GPU."""
    tower = clip.Tower(folder, "text")
    if tower.is_supported and (folder / "tokenizer.json").is_file():
        return OnnxCaptions(folder, tower, identity)
    return TorchCaptions(folder, tower)


class _CaptionEngine:
    """Takes one caption at a time. SigLIP was trained on padded captions, with no mask."""

    def __init__(self, folder: Path, tower: clip.Tower) -> None:
        self._folder, self._tower = folder, tower
        self.most_tokens: int = tower.config["max_position_embeddings"]

    def batches(self, rows: list[str]) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        for position, caption in enumerate(rows):
            # Both models learned from lower case, which SigLIP 2's tokenizer does not see to.
            yield [position], np.array(self._tokens(caption.lower()))

    def _tokens(self, caption: str) -> list[int]:
        raise NotImplementedError


class OnnxCaptions(_CaptionEngine, ConvertedModel):
    """Runs the text tower on ONNX Runtime."""

    def __init__(self, folder: Path, tower: clip.Tower, identity: tuple) -> None:
        _CaptionEngine.__init__(self, folder, tower)
        ConvertedModel.__init__(self, identity)

    def build(self, int8: bool) -> bytes:
        return clip.build_text(self._tower, int8)

    def probe(self, forward: Forward) -> np.ndarray:
        return np.concatenate([self._embed(ids, forward) for _, ids in self.batches(_PROBES)])

    def run(self, batch: np.ndarray) -> np.ndarray:
        return self._embed(batch, self.forward)

    def _embed(self, ids: np.ndarray, forward: Forward) -> np.ndarray:
        return forward(self._tower.weights.rows(clip.WORD_TABLE, ids)[None])[:, 0]

    def _tokens(self, caption: str) -> list[int]:
        return self._tokenizer.encode(caption).ids

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.enable_truncation(self.most_tokens)
        tokenizer.no_padding()
        if not self._tower.is_clip:
            pad = read_settings(self._folder / "tokenizer_config.json")["pad_token"]
            pad_id = tokenizer.token_to_id(pad if isinstance(pad, str) else pad["content"])
            tokenizer.enable_padding(length=self.most_tokens, pad_id=pad_id)
        return tokenizer


class TorchCaptions(_CaptionEngine, TorchModel):
    """Runs a text tower that is too large to convert, or has no tokenizer.json, on torch."""

    def __init__(self, folder: Path, tower: clip.Tower) -> None:
        _CaptionEngine.__init__(self, folder, tower)
        TorchModel.__init__(self)

    def run(self, batch: np.ndarray) -> np.ndarray:
        import torch

        model = self._model
        with self.inference():
            output = model.get_text_features(torch.from_numpy(batch[None]).to(self.device))
        return output.pooler_output.float().cpu().numpy()

    def _tokens(self, caption: str) -> list[int]:
        padding = False if self._tower.is_clip else "max_length"
        options = {"truncation": True, "max_length": self.most_tokens, "padding": padding}
        return self._tokenizer(caption, **options)["input_ids"]

    @cached_property
    def _tokenizer(self) -> Any:
        with loading() as safely:
            from transformers import AutoTokenizer

            return AutoTokenizer.from_pretrained(self._folder, **safely)

    @cached_property
    def _model(self) -> Any:
        from fewlabel.encoders.pretrained.towers import load_tower

        return load_tower(self._folder)[0].to(self.device).eval()
