"""Scorers: what a fitted method is. Each gives a row one score a class, higher for likelier.

Scores are like log probabilities, but on any scale: calibration comes later.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from fewlabel.core.stored import stored
from fewlabel.model.feature_cache import FeatureCache, Map
from fewlabel.model.scorers.maps import GaussianKernel
from fewlabel.model.scorers.neighbors import NeighborVote


class Scorer(Protocol):
    """A fitted method: scores of shape (rows, classes), higher for likelier."""

    def scores(self, rows: FeatureCache) -> np.ndarray: ...


@stored("linear-scorer")
@dataclass(frozen=True, eq=False)
class LinearScorer:
    """An affine function of the rows, or of what `source` maps them to."""

    source: Map | None
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return rows.through(self.source) @ self.weights + self.bias


@stored("kernel-scorer")
@dataclass(frozen=True, eq=False)
class KernelScorer:
    """A weighted sum of a row's similarities to landmarks."""

    kernel: GaussianKernel
    weights: np.ndarray

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return rows.through(self).copy()

    def apply(self, rows: FeatureCache) -> np.ndarray:
        """The scores are cached, since several methods build on them. The kernel is too large."""
        return self.kernel.weighted_sums(rows.vectors, self.weights)


@stored("vote-scorer")
@dataclass(frozen=True, eq=False)
class VoteScorer:
    """The mean of the values that a row's neighbors hold."""

    vote: NeighborVote
    values: np.ndarray

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return rows.through(self.vote) @ self.values


@stored("log-scorer")
@dataclass(frozen=True, eq=False)
class LogScorer:
    """The log of a scorer's probabilities, plus a floor so that a zero rules no class out."""

    shares: Scorer
    floor: float

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return np.log(self.shares.scores(rows) + self.floor)


@stored("softmax-scorer")
@dataclass(frozen=True, eq=False)
class SoftmaxScorer:
    """The softmax of a scorer's scores."""

    scorer: Scorer

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return softmax(self.scorer.scores(rows), axis=1)


@stored("sum-scorer")
@dataclass(frozen=True, eq=False)
class SumScorer:
    """A weighted sum of other scorers."""

    parts: list[Scorer]
    weights: list[float]

    def scores(self, rows: FeatureCache) -> np.ndarray:
        pairs = zip(self.weights, self.parts, strict=True)
        return np.sum([weight * part.scores(rows) for weight, part in pairs], axis=0)


def spread_of(scores: np.ndarray) -> float:
    """How far a row's scores typically lie apart, or 1 if they never do."""
    spread = float(np.sqrt(scores.var(axis=1).mean()))
    return spread if spread > 1e-6 else 1.0
