"""The classes' names, encoded like rows, as a direction for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np
from scipy import sparse

from fewlabel.core.matrices import unit_rows
from fewlabel.encoders import Encoder, FeatureBlock, FeatureStore, Preprocessor
from fewlabel.encoders.block import stacked_blocks
from fewlabel.encoders.image import ImageEncoder
from fewlabel.encoders.pretrained import ImageModel
from fewlabel.encoders.text import TextEncoder
from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.model.scorers.base import LinearScorer


def reads_names(encoder: Encoder) -> TypeGuard[TextEncoder | ImageEncoder]:
    """Whether the encoder can place a class's wording among the rows."""
    if isinstance(encoder, ImageEncoder):
        return isinstance(encoder.model, ImageModel) and encoder.model.reads_captions
    return isinstance(encoder, TextEncoder)


@dataclass(frozen=True, eq=False)
class ClassNames(FeatureTeacher):
    """The teacher that needs no pool: a row scores by how similar it is to each class's wording."""

    name = "class names"
    uses_pool = False
    odds = 1.0

    blocks: dict[str, FeatureBlock]  # by name; a row for each class
    worded: np.ndarray  # a mask of the classes that have a wording
    sees_past_looks: bool = False

    @classmethod
    def encoded(cls, wordings: Sequence[str], encoders: Sequence[Encoder]) -> "ClassNames | None":
        """The wordings as the encoders read them. None if they have nothing to read."""
        worded = np.array([bool(wording) for wording in wordings], dtype=bool)
        readers = [encoder for encoder in encoders if reads_names(encoder)]
        if worded.sum() < 2 or not readers:
            return None
        blocks = (reader.encode_names(wordings) for reader in readers)
        has_pictures = any(isinstance(reader, ImageEncoder) for reader in readers)
        return cls({block.name: block for block in blocks}, worded, has_pictures)

    def below(self, block: FeatureBlock) -> FeatureBlock:
        """The block with the names as further rows."""
        return stacked_blocks([block, replace(block, values=self.of(block))])

    def of(self, block: FeatureBlock) -> np.ndarray | sparse.csr_array:
        """The names' values in the block's columns, which a pair of texts has twice."""
        if block.name not in self.blocks:
            zeros = sparse.csr_array((len(self.worded), block.values.shape[1]), dtype=np.float32)
            return zeros.toarray() if isinstance(block.values, np.ndarray) else zeros
        values = self.blocks[block.name].values
        copies = [values] * (block.values.shape[1] // values.shape[1])
        return np.hstack(copies) if isinstance(values, np.ndarray) else sparse.hstack(copies, "csr")

    def scorer(self, encoded: FeatureStore, preprocessor: Preprocessor) -> LinearScorer | None:
        """A direction from the mean name to each. What all names share says nothing of a class."""
        blocks = [replace(block, values=self.of(block)) for block in encoded.blocks]
        vectors = preprocessor.vectors(blocks)
        centered = (vectors - vectors[self.worded].mean(axis=0)) * self.worded[:, None]
        if abs(centered).max() <= 1e-6:
            return None
        return LinearScorer(None, unit_rows(centered).T.astype(np.float32), np.zeros(len(vectors)))
