"""A stack of feature methods: what teaches the student, and what a named method saves."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel.core.stored import stored
from fewlabel.encoders import FeatureBlock, Preprocessor
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.novelty import NeighborNovelty, Novelty, discounted
from fewlabel.model.open_set import OpenSetDetector
from fewlabel.model.predictions import Predictions
from fewlabel.model.scorers.base import Scorer
from fewlabel.model.student import Student


@stored("mixer")
@dataclass(frozen=True, eq=False)
class Stacker:
    """Calibrates each member's scores, and mixes them into one probability for each class.

    Attributes
    ----------
    slopes, weights : each member's inverse temperature and mixture weight.
    prior : a factor for each class, applied to each member.
    sharpness : the mixture's inverse temperature, since a mixture is less sure than its members.
    tilt : a factor for each class, applied to the mixture.
    """

    slopes: np.ndarray
    weights: np.ndarray
    prior: np.ndarray
    sharpness: float
    tilt: np.ndarray | float = 1.0

    def calibrated(self, scores: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Each member's probabilities, one at a time, since they are large if classes are many."""
        pairs = zip(self.slopes, scores, strict=True)
        return (_softmax(slope * each.astype(float) + np.log(self.prior)) for slope, each in pairs)

    def log_mixture(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        """The log of the members' weighted mean probabilities."""
        pairs = zip(self.weights, self.calibrated(scores), strict=True)
        return np.log(sum(weight * each for weight, each in pairs) + 1e-30)

    def probabilities(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        """From each member's scores, of shape (rows, classes)."""
        return _softmax(self.sharpness * self.log_mixture(scores) + np.log(self.tilt))


def _softmax(scores: np.ndarray) -> np.ndarray:
    return softmax(scores, axis=1) if len(scores) else scores


class ScaledFeatures(dict[Preprocessor, FeatureCache]):
    """The same rows as each preprocessor scales them, computed on first use."""

    def __init__(self, blocks: Sequence[FeatureBlock]) -> None:
        self.blocks = blocks

    def __missing__(self, preprocessor: Preprocessor) -> FeatureCache:
        return self.setdefault(preprocessor, FeatureCache(preprocessor.vectors(self.blocks)))


@stored("stacked-model")
@dataclass(frozen=True, eq=False)
class StackedModel:
    """Fitted members under a stacker. Graphs, kernels and neighbors keep their training rows.

    Attributes
    ----------
    preprocessors, scorers : one for each member.
    decision_weights, unseen, novelty : as for `Student`.
    open_set : finds rows that fit no labeled class, in the features of `novelty`.
    student : what stands in for it in an export.
    agreement : the share of the fit's rows on which that student gives the same class.
    """

    preprocessors: list[Preprocessor]
    scorers: list[Scorer]
    stacker: Stacker
    decision_weights: np.ndarray
    unseen: float
    novelty: Novelty | NeighborNovelty
    open_set: OpenSetDetector | None = None
    student: Student | None = None
    agreement: float | None = None

    def probabilities(self, features: ScaledFeatures) -> np.ndarray:
        """The stacker's, before unseen classes and novelty lower them."""
        members = zip(self.preprocessors, self.scorers, strict=True)
        return self.stacker.probabilities(scorer.scores(features[p]) for p, scorer in members)

    def predict(self, blocks: Sequence[FeatureBlock]) -> Predictions:
        """The probabilities and the novelty of encoded rows."""
        features, weights = ScaledFeatures(blocks), self.decision_weights
        probabilities = discounted(self.probabilities(features), 1 - self.unseen, weights)
        rows = features[self.novelty.view]
        open_set = self.open_set.scores(rows) if self.open_set else None
        final, novelty = self.novelty.applied(rows.vectors, open_set, probabilities, weights)
        return Predictions(final, novelty, weights)
