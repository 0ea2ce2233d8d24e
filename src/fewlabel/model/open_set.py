"""How far a row lies from every labeled class, judged by how far held-out labels lie."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import LogScorer
from fewlabel.model.scorers.neighbors import nearest


@stored("foreignness")
@dataclass(frozen=True, eq=False)
class OpenSetDetector:
    """A row is remote if little flows to it from the labels over the graph, and none is near.

    That depends on which rows are labeled, but not on their classes.

    Attributes
    ----------
    flow : the log of the label mass that label spreading carries to a row.
    labeled : the vectors of labeled rows.
    offset, weight : remoteness is `weight * log(distance + offset) - flow`.
    limit : the remoteness above which a row fits no labeled class.
    is_evident : whether the fit found rows beyond the labels' reach in its pool.
    """

    flow: LogScorer
    labeled: np.ndarray
    offset: float
    weight: float
    limit: float
    is_evident: bool

    def scores(self, rows: FeatureCache) -> np.ndarray:
        """Above 1 for a row that fits no labeled class."""
        return np.exp(np.minimum(self.remoteness(rows) - self.limit, 50))

    def remoteness(self, rows: FeatureCache) -> np.ndarray:
        """On a log scale, on which `limit` is the threshold."""
        distances = nearest(self.labeled, rows.vectors, 1)[0][:, 0]
        return self.weight * np.log(distances + self.offset) - self.flow.scores(rows)[:, 0]
