"""Calibrates candidates' scores and mixes them into one probability for each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from fewlabel.core.stored import stored
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.model.scorers.base import spread_of

_MOST_ROWS = 2000
# Held-out labels that the usual weights are worth. It keeps luck from picking a winner.
_PRIOR_LABELS = 6.0
_USUAL_SHARPNESS = 1.3  # of a mixture whose members are calibrated


@stored("mixer")
@dataclass(frozen=True, eq=False)
class Stacker:
    slopes: np.ndarray  # inverse temperatures, one for each candidate
    weights: np.ndarray
    prior: np.ndarray
    sharpness: float  # a mixture is less sure than its members, and this undoes that
    tilt: np.ndarray | float = 1.0  # the classes' prior, applied to the mixture

    @classmethod
    def fit(
        cls,
        scores: Sequence[np.ndarray],
        truth: np.ndarray,
        worth: np.ndarray,
        typical: Sequence[np.ndarray],
        counts: np.ndarray,
        trust: np.ndarray,
        usual_slope: float | None = None,
    ) -> "Stacker":
        """Learn from each candidate's `scores` on held-out rows of class `truth`.

        `worth` is each row's weight in setting the temperatures.
        There may be no such rows. `typical` scores of any rows then still give each its scale.
        `usual_slope` is the prior for the slope of scores whose spread is 1.
        """
        every = slice(None, None, 1 + len(truth) // _MOST_ROWS)
        scores, truth = [held[every] for held in scores], truth[every]
        worth = worth[every]
        prior = LabelShift.estimate(counts, np.empty((0, len(counts))), is_random=True).prior
        usual_sharpness = _USUAL_SHARPNESS if usual_slope else 1.0
        usual_slope = usual_slope or 0.2 + 0.5 * np.log(len(counts))
        slopes = np.array(
            [
                _slope(held, truth, worth, np.log(prior), usual_slope / spread_of(sample), 1.0)
                for held, sample in zip(scores, typical, strict=True)
            ]
        )
        members = _calibrated(scores, slopes, prior)
        likelihoods = np.array([member[np.arange(len(truth)), truth] for member in members])
        weights = _stacking_weights(likelihoods, trust / trust.sum())
        sharpness = _slope(_log_mixture(members, weights), truth, worth, 0.0, usual_sharpness, 0.3)

        # Even with balanced weights, members favor the classes that had more labels.
        def loss(bias: float) -> float:
            mixed = _log_mixture(_calibrated(scores, slopes, prior ** (1 - bias)), weights)
            return (
                bias**2 / 2
                - worth @ log_softmax(sharpness * mixed, axis=1)[np.arange(len(truth)), truth]
            )

        bias = 0.0
        if len(truth) and np.ptp(prior) > 0:
            bias = minimize_scalar(loss, bounds=(-1, 1), options={"xatol": 0.02}).x
        return cls(slopes, weights, prior**-bias / (prior**-bias).sum(), sharpness)

    def probabilities(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        members = _calibrated(scores, self.slopes, self.prior)
        return _softmax(self.sharpness * _log_mixture(members, self.weights) + np.log(self.tilt))


def _calibrated(
    scores: Sequence[np.ndarray], slopes: np.ndarray, prior: np.ndarray
) -> list[np.ndarray]:
    pairs = zip(slopes, scores, strict=True)
    return [_softmax(slope * member.astype(float) + np.log(prior)) for slope, member in pairs]


def _softmax(scores: np.ndarray) -> np.ndarray:
    return softmax(scores, axis=1) if len(scores) else scores


def _log_mixture(members: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    return np.log(sum(w * member for w, member in zip(weights, members, strict=True)) + 1e-30)


def _slope(
    scores: np.ndarray,
    truth: np.ndarray,
    worth: np.ndarray,
    offset: np.ndarray | float,
    usual: float,
    doubt: float,
) -> float:
    """The slope of softmax(slope * scores + offset), under a log-normal prior around `usual`.

    The prior matters: ten held-out rows that are all right would ask for an infinite slope.
    """
    if len(truth) == 0:
        return usual
    scores = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)

    def log_posterior(step: float) -> float:
        logits = np.maximum(np.float32(usual * np.exp(doubt * step)) * scores, -60) + offset
        evidence = logits[np.arange(len(truth)), truth] - np.log(np.exp(logits).sum(axis=1))
        return float(evidence @ worth - step**2 / 2)

    best = minimize_scalar(lambda s: -log_posterior(s), bounds=(-5, 5), options={"xatol": 0.02})
    return float(usual * np.exp(doubt * best.x))


def _stacking_weights(likelihoods: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The mixture weights that best explain held-out labels, given each candidate's likelihoods."""
    weights = usual
    for _ in range(100):
        credit = weights[:, None] * (likelihoods + 1e-30)
        credit /= credit.sum(axis=0)
        weights = (credit.sum(axis=1) + _PRIOR_LABELS * usual) / (
            likelihoods.shape[1] + _PRIOR_LABELS
        )
    return weights
