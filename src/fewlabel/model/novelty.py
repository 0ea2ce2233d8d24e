"""How unlike the rows of the fit, or its labeled classes, a row is."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.encoders import Preprocessor
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.open_set import OpenSetDetector
from fewlabel.model.outliers import OutlierDetector
from fewlabel.model.scorers.neighbors import nearest

NEIGHBORS = 3
TRUST_IN_NOVEL = 0.3
# Outlier scores, and the most confidence that a row can have there, beyond that of a guess.
# Rows of unknown classes are often classified with certainty, but lie further out than most.
CEILING = ([0.0, 0.16, 0.8, 1.0, 3.0], [1.0, 0.89, 0.8, TRUST_IN_NOVEL, 0.05])


@stored("novelty-detector")
@dataclass(frozen=True, eq=False)
class Novelty:
    """Scores above 1 mark outliers, and rows that fit no labeled class."""

    view: Preprocessor
    outliers: OutlierDetector
    foreignness: OpenSetDetector | None = None

    def assess(
        self, rows: FeatureCache, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's novelty, and the weight that its probabilities keep against neutral ones."""
        novelty = outlier = self.outliers.scores(rows.vectors)
        if self.foreignness is not None:
            novelty = np.maximum(self.foreignness.scores(rows), outlier * (outlier > 1))
        ceiling = np.interp(np.where(novelty > 1, novelty, outlier), *CEILING)
        neutral = 1 / probabilities.shape[1]
        lead = (probabilities.max(axis=1) - neutral) / (1 - neutral)
        return novelty, ceiling / np.maximum(lead, ceiling)


@stored("novelty")
@dataclass(frozen=True, eq=False)
class NeighborNovelty:
    """The novelty of format 1, by the distance to the third nearest of some training rows."""

    view: Preprocessor
    reference: np.ndarray
    limit: float
    foreignness: OpenSetDetector | None

    def assess(
        self, rows: FeatureCache, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        novelty = nearest(self.reference, rows.vectors, NEIGHBORS)[0][:, -1] / self.limit
        if self.foreignness is not None:
            novelty = np.maximum(self.foreignness.scores(rows), novelty * (novelty > 1))
        return novelty, np.where(novelty > 1, TRUST_IN_NOVEL / np.clip(novelty, 1, 10), 1)


def discounted(probabilities: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mixed with probabilities that favor no class under these decision weights."""
    neutral = 1 / weights / (1 / weights).sum()
    return trust[:, None] * probabilities + (1 - trust[:, None]) * neutral
