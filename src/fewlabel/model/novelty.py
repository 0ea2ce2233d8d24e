"""Novelty: how unlike the fit's rows or classes a row is, and what that leaves of confidence."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.encoders import Preprocessor
from fewlabel.model.outliers import OutlierDetector
from fewlabel.model.scorers.neighbors import nearest

TRUST_IN_NOVEL = 0.3
# Outlier scores, and the most confidence that a row can have there, beyond that of a guess.
# Rows of unknown classes are often classified with certainty, but lie further out than most.
CEILING = ([0.0, 0.16, 0.8, 1.0, 3.0], [1.0, 0.89, 0.8, TRUST_IN_NOVEL, 0.05])


@stored("novelty-detector")
@dataclass(frozen=True, eq=False)
class Novelty:
    """Scores above 1 mark outliers, and rows that fit no labeled class.

    Attributes
    ----------
    view : gives the features, which leave out dates.
    lowers_confidence : false where the fit had too few rows to say what is usual.
    """

    view: Preprocessor
    outliers: OutlierDetector
    lowers_confidence: bool = False

    def applied(
        self,
        vectors: np.ndarray,
        open_set: np.ndarray | None,
        probabilities: np.ndarray,
        decision_weights: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' final probabilities and their novelty, given any `open_set` scores."""
        novelty = outlier = self.outliers.scores(vectors)
        if open_set is not None:
            novelty = np.maximum(open_set, outlier * (outlier > 1))
        if self.lowers_confidence:
            ceiling = np.interp(np.where(novelty > 1, novelty, outlier), *CEILING)
            guess = 1 / probabilities.shape[1]
            lead = (probabilities.max(axis=1) - guess) / (1 - guess)
            trust = ceiling / np.maximum(lead, ceiling)
            probabilities = discounted(probabilities, trust[:, None], decision_weights)
        return probabilities, novelty


@stored("neighbor-novelty")
@dataclass(frozen=True, eq=False)
class NeighborNovelty:
    """The novelty of format 1: the distance to the third nearest of some training rows."""

    view: Preprocessor
    reference: np.ndarray
    limit: float
    lowers_confidence: bool

    def applied(
        self,
        vectors: np.ndarray,
        open_set: np.ndarray | None,
        probabilities: np.ndarray,
        decision_weights: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Novelty.applied`."""
        novelty = nearest(self.reference, vectors, 3)[0][:, -1] / self.limit
        if open_set is not None:
            novelty = np.maximum(open_set, novelty * (novelty > 1))
        if self.lowers_confidence:
            trust = np.where(novelty > 1, TRUST_IN_NOVEL / np.clip(novelty, 1, 10), 1)
            probabilities = discounted(probabilities, trust[:, None], decision_weights)
        return probabilities, novelty


def discounted(
    probabilities: np.ndarray, trust: np.ndarray | float, decision_weights: np.ndarray
) -> np.ndarray:
    """Mixed with probabilities that favor no class, so that the prediction stays the same."""
    neutral = 1 / decision_weights / (1 / decision_weights).sum()
    return trust * probabilities + (1 - trust) * neutral
