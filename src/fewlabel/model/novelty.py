"""Novelty: how unlike the fit's rows or classes a row is, and what that leaves of confidence."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewlabel.core.arrays import Array, namespace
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
        vectors: Array,
        open_set: Array | None,
        probabilities: Array,
        decision_weights: np.ndarray,
    ) -> tuple[Array, Array]:
        """The rows' final probabilities and their novelty, given any `open_set` scores."""
        xp = namespace(vectors)
        novelty = outlier = xp.float64(self.outliers.scores(vectors))
        if open_set is not None:
            novelty = xp.maximum(open_set, xp.where(outlier > 1, outlier, 0.0))
        if self.lowers_confidence:
            ceiling = _ceiling(xp.where(novelty > 1, novelty, outlier))
            guess = 1 / len(decision_weights)
            lead = (xp.amax(probabilities, 1) - guess) / (1 - guess)
            trust = ceiling / xp.maximum(lead, ceiling)
            probabilities = discounted(probabilities, trust[:, None], decision_weights)
        return probabilities, novelty


def _ceiling(scores: Array) -> Array:
    """`np.interp(scores, *CEILING)`, as a sum of ramps, which any kind of array can compute."""
    ceiling = CEILING[1][0]
    for (start, high), (end, low) in pairwise(zip(*CEILING, strict=True)):
        ceiling = ceiling + (scores.clip(start, end) - start) * ((low - high) / (end - start))
    return ceiling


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


def discounted(probabilities: Array, trust: Array | float, decision_weights: np.ndarray) -> Array:
    """Mixed with probabilities that favor no class, so that the prediction stays the same."""
    neutral = 1 / decision_weights / (1 / decision_weights).sum()
    return trust * probabilities + (1 - trust) * namespace(probabilities).constant(
        neutral, probabilities
    )
