"""Any Hugging Face vision model, frozen."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import stored
from fewlabel.data.dataset import ImageSource
from fewlabel.data.io.images import image_fingerprint
from fewlabel.encoders.pretrained import clip, vit
from fewlabel.encoders.pretrained.captions import caption_engine
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.encoders.pretrained.engine import encode_rows, engine_of
from fewlabel.encoders.pretrained.files import has_tokenizer, image_settings, read_settings
from fewlabel.encoders.pretrained.image_engines import OnnxClipImage, OnnxImage, TorchImage
from fewlabel.encoders.pretrained.preprocessing import Preprocessing
from fewlabel.encoders.pretrained.reference import ModelReference
from fewlabel.encoders.pretrained.text import encode_texts
from fewlabel.encoders.pretrained.weights import Weights

_USUAL_SIDE = 224
_SMALLEST_SIDE = 8
_LARGEST_SIDE = 1024


@stored("image-model")
@dataclass(frozen=True)
class ImageModel(ModelReference):
    """A pretrained vision model that takes pictures of `size` pixels a side."""

    preprocessing: Preprocessing | None = field(default=None, hash=False)  # None in format 1

    sort = "image"

    def encode(self, images: list[ImageSource]) -> np.ndarray:
        """Give a float32 vector for each picture, or a row of NaN if it cannot be read."""
        keys = [image_fingerprint(image) for image in images]
        blank = Image.new("RGB", (1, 1))
        with self.explained(self.name):
            engine, identity = engine_of(self, image_engine)
            return encode_rows(engine, identity, images, keys, blank, f"Encoding with {self.label}")

    @cached_property
    def reads_captions(self) -> bool:
        """Whether this is a picture-and-text model, with its text tower and tokenizer."""
        folder = self.checked_folder()
        config = read_settings(folder / "config.json")
        return clip.is_picture_and_text_model(config) and has_tokenizer(folder)

    def encode_captions(self, captions: list[str]) -> np.ndarray:
        """Give a float32 vector for each text, which points toward the pictures that it fits."""
        with self.explained(self.name):
            # Not kept: only a fit needs the text tower, and only once.
            identity = ("captions", self.revision)
            engine = caption_engine(self.checked_folder(), identity)
            title = f"Encoding names with {self.label}"
            return encode_texts(engine, identity, captions, engine.most_tokens, title)

    def preprocessing_in(self, folder: Path) -> Preprocessing:
        return self.preprocessing or Preprocessing.of_format_1(folder)

    def identity(self, path: Path) -> tuple:
        own, identity = self.preprocessing_in(path), super().identity(path)
        return identity if own == Preprocessing.of_format_1(path) else (*identity, repr(own))

    def _with_settings(self, path: Path) -> Self:
        return replace(self, preprocessing=Preprocessing.read(path))

    @staticmethod
    def _choose_size(path: Path, name: str, asked: int | None) -> int:
        if asked is None:
            settings = image_settings(path)
            cropped = settings.get("do_center_crop") and settings.get("crop_size")
            own = cropped or settings.get("size")
            if isinstance(own, dict):
                own = own.get("height") or own.get("shortest_edge")
            return min(own, _LARGEST_SIDE) if isinstance(own, int) else _USUAL_SIDE
        config = read_settings(path / "config.json")
        patch = config.get("vision_config", config).get("patch_size")
        least = patch if isinstance(patch, int) else _SMALLEST_SIDE
        if not least <= asked <= _LARGEST_SIDE:
            raise FewLabelError(
                f"{name} cannot take {asked} pixels a side. "
                f"Give a size from {least} to {_LARGEST_SIDE}."
            )
        return asked


def image_model(name: str) -> ImageModel:
    """Find or fetch a model by hub name or folder, as `NAME[@REVISION][:PIXELS_A_SIDE]`."""
    return ImageModel.named(name)


@lru_cache(maxsize=2)
def image_engine(model: ImageModel) -> tuple[OnnxImage | TorchImage, tuple]:
    """The fastest engine that can run the model here, and the identity of its vectors."""
    folder = model.checked_folder()
    identity = model.identity(folder)
    preprocessing, config = model.preprocessing_in(folder), read_settings(folder / "config.json")
    if not has_gpu() and not preprocessing.bgr:
        if vit.supports(config, Weights(folder)):
            return OnnxImage(folder, model.size, preprocessing, identity), identity
        # Models of format 1 ran these in float32 on torch, and keep their predictions.
        is_clip = model.preprocessing and clip.is_picture_and_text_model(config)
        if is_clip and clip.Tower(folder, "vision").is_supported:
            return OnnxClipImage(folder, model.size, preprocessing, identity), identity
    return TorchImage(folder, model.size, preprocessing), identity
