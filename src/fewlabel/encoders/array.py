"""Features that the user already has."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fewlabel.core.matrices import unit_rows
from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.encoders.block import FeatureBlock

_WIDEST_MADE_DENSE = 1024
_NARROWEST_EMBEDDING = 32


@stored("array-encoder")
@dataclass(frozen=True)
class ArrayEncoder:
    """Passes an array on as features: as embeddings, numeric columns or sparse counts."""

    label: str  # "embeddings", "columns" or "counts"

    @classmethod
    def of(cls, inputs: Inputs, labeled: np.ndarray) -> "ArrayEncoder":
        """Choose among those by the array's width and the lengths of its labeled rows."""
        assert inputs.array is not None
        width = inputs.array.shape[1]
        if sparse.issparse(inputs.array):
            return cls("counts" if width > _WIDEST_MADE_DENSE else "columns")
        lengths = np.hypot.reduce(inputs.array[labeled], axis=1)
        is_embedding = width >= _NARROWEST_EMBEDDING and np.allclose(lengths, 1, atol=0.02)
        return cls("embeddings" if is_embedding else "columns")

    def encode(self, inputs: Inputs) -> list[FeatureBlock]:
        assert inputs.array is not None
        if self.label == "counts":
            counts = sparse.csr_array(inputs.array, dtype=np.float64, copy=True)
            counts.data = np.nan_to_num(counts.data)
            return [FeatureBlock(self.label, "counts", counts)]
        values = inputs.used_array()
        if self.label == "embeddings":
            return [FeatureBlock(self.label, "embedding", unit_rows(np.nan_to_num(values)))]
        return [FeatureBlock(self.label, "columns", values)]
