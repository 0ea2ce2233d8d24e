"""How unlike the rows of the fit a row is."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.encoders import View
from fewlabel.methods.geometry.neighbors import nearest
from fewlabel.methods.geometry.space import Space

_REFERENCE_ROWS = 1000
_NEIGHBORS = 3


@stored("novelty")
@dataclass(frozen=True, eq=False)
class Novelty:
    view: View
    reference: np.ndarray
    limit: float

    @classmethod
    def fit(cls, view: View, space: Space) -> "Novelty":
        reference = space.rows.vectors[space.sample(_REFERENCE_ROWS)]
        usual = nearest(reference, reference, _NEIGHBORS + 1)[0][:, -1]  # the first is the row
        low, high, rare = np.quantile(usual, [0.25, 0.75, 0.99])
        return cls(view, reference, float(max(high + 1.5 * (high - low), rare, 1e-3)))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """The distance to the third nearest reference row, as a multiple of the limit."""
        return nearest(self.reference, vectors, _NEIGHBORS)[0][:, -1] / self.limit
