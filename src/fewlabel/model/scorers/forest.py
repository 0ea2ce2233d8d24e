"""A fitted forest of decision trees."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.model.feature_cache import FeatureCache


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

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return rows.through(self)  # once, though the ensemble asks again

    def apply(self, rows: FeatureCache) -> np.ndarray:
        """The share of trees that vote for each class."""
        vectors = rows.vectors.astype(np.float32, copy=False)
        row = np.repeat(np.arange(len(rows)), len(self.roots))
        node = np.tile(self.roots, len(rows))
        is_branch = self.children.min(axis=1) > np.arange(len(self.children))
        moving = np.flatnonzero(is_branch[node])
        while len(moving):
            at = node[moving]
            goes_right = vectors[row[moving], self.feature[at]] > self.threshold[at]
            node[moving] = self.children[at, goes_right.astype(np.intp)]
            moving = moving[is_branch[node[moving]]]
        cells = row * self.classes + self.vote[node]
        votes = np.bincount(cells, minlength=len(rows) * self.classes)
        return votes.reshape(len(rows), self.classes) / len(self.roots)
