"""The two ways to run an image model: the fast one for vision transformers, and torch for all."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fewlabel.core.arrays import Array, namespace
from fewlabel.data.dataset import ImageSource
from fewlabel.data.io.images import open_image
from fewlabel.encoders.pretrained import clip, vit
from fewlabel.encoders.pretrained.converted import TOKENS_PER_BATCH, ConvertedModel, Forward
from fewlabel.encoders.pretrained.device import TorchModel
from fewlabel.encoders.pretrained.files import read_settings
from fewlabel.encoders.pretrained.preprocessing import Preprocessing
from fewlabel.encoders.pretrained.weights import Weights


class _ImageEngine:
    """Decodes a batch only when it runs, so that few pictures are in memory at once."""

    def __init__(self, folder: Path, side: int, preprocessing: Preprocessing) -> None:
        self._folder, self.side = folder, side
        self._config = read_settings(folder / "config.json")
        self._rows_per_batch, self.channels = 1, self._config.get("num_channels", 3)
        self.resample, self.bgr = Image.Resampling(preprocessing.resample), preprocessing.bgr
        self.gain, self.offset = preprocessing.scaling()

    def batches(self, rows: list[ImageSource]) -> Iterator[tuple[Sequence[int], list[ImageSource]]]:
        for start in range(0, len(rows), self._rows_per_batch):
            batch = rows[start : start + self._rows_per_batch]
            yield range(start, start + len(batch)), batch

    def run(self, batch: list[ImageSource]) -> list[np.ndarray | None]:
        decoded = [self._pixels(source) for source in batch]
        readable = [pixels for pixels in decoded if pixels is not None]
        vectors = iter(self._embed(np.stack(readable)) if readable else [])
        return [None if pixels is None else next(vectors) for pixels in decoded]

    def _embed(self, pixels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _pixels(self, source: ImageSource) -> np.ndarray | None:
        image = open_image(source, self.side)
        if image is None or 0 in image.size:
            return None
        # The whole picture is squeezed in: a crop could cut off what tells the classes apart.
        image = image.resize((self.side, self.side), self.resample)
        if self.channels == 1:
            image = image.convert("L")
        channels = np.ascontiguousarray(np.atleast_3d(np.asarray(image)).transpose(2, 0, 1))
        return channels * self.gain - self.offset


class OnnxImage(_ImageEngine, ConvertedModel):
    """Runs ViT and DINOv2 on ONNX Runtime."""

    def __init__(
        self, folder: Path, side: int, preprocessing: Preprocessing, identity: tuple
    ) -> None:
        _ImageEngine.__init__(self, folder, side, preprocessing)
        ConvertedModel.__init__(self, identity)
        tokens = 1 + (side // self._patch_side()) ** 2
        self._rows_per_batch = max(1, TOKENS_PER_BATCH // tokens)

    def build(self, int8: bool) -> bytes:
        return vit.build(self._config, Weights(self._folder), self.side, int8)

    def pool(self, states: Array) -> Array:
        """The pictures' vectors, from the graph's output."""
        # As in DINOv2's own linear classifier: the class token and the mean patch.
        parts = [states[:, :1].mean(1), states[:, 1 : 1 + self.side**2].mean(1)]
        return namespace(states).hstack(parts)

    def probe(self, forward: Forward) -> np.ndarray:
        return self.pool(forward(np.array([self._pixels(image) for image in _probes()])))

    def _embed(self, pixels: np.ndarray) -> np.ndarray:
        return self.pool(self.forward(pixels))

    def _patch_side(self) -> int:
        return self._config["patch_size"]


class OnnxClipImage(OnnxImage):
    """Runs the vision tower of CLIP and SigLIP on ONNX Runtime."""

    def build(self, int8: bool) -> bytes:
        return clip.build_vision(clip.Tower(self._folder, "vision"), self.side, int8)

    def pool(self, states: Array) -> Array:
        return states[:, 0]

    def _patch_side(self) -> int:
        return clip.Tower(self._folder, "vision").config["patch_size"]


def _probes() -> Iterator[Image.Image]:
    """Colored patterns from coarse to fine, with soft and with sharp edges."""
    random = np.random.default_rng(0)
    for cells in (2, 5, 16):
        for edges in (Image.Resampling.BICUBIC, Image.Resampling.NEAREST):
            colors = random.integers(0, 256, (cells, cells, 3), np.uint8)
            yield Image.fromarray(colors).resize((128, 128), edges)


class TorchImage(_ImageEngine, TorchModel):
    """Runs any Hugging Face vision model on torch."""

    def __init__(self, folder: Path, side: int, preprocessing: Preprocessing | None = None) -> None:
        _ImageEngine.__init__(self, folder, side, preprocessing or Preprocessing.read(folder))
        TorchModel.__init__(self)
        # On a CPU, larger batches gain little and would change the last digits.
        self._rows_per_batch = 64 if self.device == "cuda" else 1

    def _embed(self, pixels: np.ndarray) -> np.ndarray:
        import torch

        tower = self.tower
        with self.inference():
            return tower(torch.from_numpy(pixels).to(self.device)).float().cpu().numpy()

    @cached_property
    def tower(self) -> Any:
        from fewlabel.encoders.pretrained.towers import VisionTower

        return VisionTower(self._folder, self.bgr).to(self.device).eval()
