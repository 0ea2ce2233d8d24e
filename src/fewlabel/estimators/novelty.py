"""How unlike the rows of the fit, or its labeled classes, a row is."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.encoders import View
from fewlabel.estimators.foreign import Foreignness
from fewlabel.methods.geometry.neighbors import nearest
from fewlabel.methods.geometry.rows import Rows
from fewlabel.methods.geometry.space import Space

_REFERENCE_ROWS = 1000
NEIGHBORS = 3
TRUST_IN_NOVEL = 0.3


@stored("novelty")
@dataclass(frozen=True, eq=False)
class Novelty:
    view: View
    reference: np.ndarray
    limit: float
    foreignness: Foreignness | None

    @classmethod
    def fit(cls, view: View, space: Space, foreignness: Foreignness | None = None) -> "Novelty":
        reference = space.rows.vectors[space.sample(_REFERENCE_ROWS)]
        usual = nearest(reference, reference, NEIGHBORS + 1)[0][:, -1]  # the first is the row
        low, high, rare = np.quantile(usual, [0.25, 0.75, 0.99])
        return cls(view, reference, float(max(high + 1.5 * (high - low), rare, 1e-3)), foreignness)

    def scores(self, rows: Rows) -> np.ndarray:
        """Above 1 for a row that fits no class, or that is far from its third nearest reference."""
        stray = nearest(self.reference, rows.vectors, NEIGHBORS)[0][:, -1] / self.limit
        if self.foreignness is None:
            return stray
        return np.maximum(self.foreignness.scores(rows), stray * (stray > 1))


def doubted(probabilities: np.ndarray, novelty: np.ndarray) -> np.ndarray:
    """A novel row's are mostly spread evenly, which leaves its likeliest class the same."""
    trust = np.where(novelty > 1, TRUST_IN_NOVEL / np.clip(novelty, 1, 10), 1)[:, None]
    return trust * probabilities + (1 - trust) / probabilities.shape[1]
