"""Features of pictures."""

from collections.abc import Sequence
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

_CAPTIONS = ("{}", "this is a photo of {}.")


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
        if isinstance(self.model, Pixels):
            return [FeatureBlock(self.label, "embedding", vectors)]
        return [FeatureBlock(self.label, "embedding", unit_rows(vectors), source="picture")]

    def encode_names(self, wordings: Sequence[str]) -> FeatureBlock:
        """A row for each class's wording, from a model that `reads_captions`.

        All captions lie far from all pictures, so a row is only the way from the mean wording to
        its own. It is zero for a blank wording.
        """
        assert isinstance(self.model, ImageModel)
        worded = [index for index, wording in enumerate(wordings) if wording]
        captions = [form.format(wordings[i].rstrip(".")) for i in worded for form in _CAPTIONS]
        vectors = unit_rows(self.model.encode_captions(captions))
        vectors = unit_rows(vectors.reshape(len(worded), len(_CAPTIONS), -1).mean(axis=1))
        values = np.zeros((len(wordings), vectors.shape[1]), np.float32)
        values[worded] = vectors - vectors.mean(axis=0)
        return FeatureBlock(self.label, "embedding", values)
