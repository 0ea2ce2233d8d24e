"""A fitted forest of decision trees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.model.feature_cache import FeatureCache

_ROWS_AT_ONCE = 2000


@stored("forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in plain arrays, which outlast scikit-learn's versions."""

    roots: np.ndarray
    children: np.ndarray  # left and right; a node that has no later ones is a leaf
    feature: np.ndarray
    threshold: np.ndarray
    vote: np.ndarray
    classes: int

    @cached_property
    def _is_branch(self) -> np.ndarray:
        return np.minimum(*self.children.T) > np.arange(len(self.children))

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return rows.through(self)  # once, though the ensemble asks again

    def apply(self, rows: FeatureCache) -> np.ndarray:
        """The share of trees that vote for each class."""
        parts = np.array_split(rows.vectors, 1 + len(rows) // _ROWS_AT_ONCE)
        return np.vstack([self._votes(part) for part in parts]) / len(self.roots)

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        # Flat arrays and `take` are twice as quick as indexing by rows and columns.
        values, children = rows.astype(np.float32).ravel(), self.children.ravel()
        row = np.repeat(np.arange(len(rows)), len(self.roots))
        node = np.tile(self.roots, len(rows))
        moving = np.flatnonzero(self._is_branch[node])
        at, starts = node[moving], row[moving] * rows.shape[1]
        while len(moving):
            goes_right = values.take(starts + self.feature.take(at)) > self.threshold.take(at)
            node[moving] = at = children.take(2 * at + goes_right)
            going = np.flatnonzero(self._is_branch.take(at))
            moving, at, starts = moving.take(going), at.take(going), starts.take(going)
        cells = row * self.classes + self.vote[node]
        votes = np.bincount(cells, minlength=len(rows) * self.classes)
        return votes.reshape(len(rows), self.classes)
