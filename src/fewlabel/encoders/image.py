"""Features of pictures."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from fewlabel.core import progress
from fewlabel.core.matrices import unit_rows
from fewlabel.core.stored import stored
from fewlabel.data.dataset import ImageSource, Inputs
from fewlabel.data.io.images import open_image
from fewlabel.encoders.block import FeatureBlock
from fewlabel.encoders.pretrained import ImageModel


@stored("pixels")
@dataclass(frozen=True)
class Pixels:
    """The colors of a small copy of each picture."""

    side: int = 16
    label = "pixels"

    def encode(self, images: list[ImageSource]) -> np.ndarray:
        vectors = np.full((len(images), self.side * self.side * 3), np.nan, dtype=np.float32)
        with progress.bar("Reading pixels", len(images)) as advance:
            for row, source in enumerate(images):
                if (image := open_image(source, self.side)) is not None:
                    small = image.resize((self.side, self.side), Image.Resampling.BILINEAR)
                    vectors[row] = np.asarray(small).ravel() / 255
                advance(1)
        return vectors


@stored("image-encoder")
@dataclass(frozen=True)
class ImageEncoder:
    """Encodes pictures with a pretrained vision model, or as their pixels."""

    model: ImageModel | Pixels

    @property
    def label(self) -> str:
        return self.model.label

    def encode(self, inputs: Inputs) -> list[FeatureBlock]:
        vectors = self.model.encode(inputs.images or [])
        # The length of a pixel vector is the picture's brightness, which may be the class.
        vectors = vectors if isinstance(self.model, Pixels) else unit_rows(vectors)
        return [FeatureBlock(self.label, "embedding", vectors)]
