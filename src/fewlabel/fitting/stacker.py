"""Learns the members' temperatures and mixture weights from out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.model.scorers.base import spread_of
from fewlabel.model.stacked import Stacker

_MOST_ROWS = 2000
# The prior weights count as this many held-out labels, which keeps luck from picking a winner.
_PRIOR_LABELS = 6.0
_USUAL_SHARPNESS = 1.3  # of a mixture whose members are calibrated


def fit_stacker(
    scores: Sequence[np.ndarray],
    truth: np.ndarray,
    sample_weight: np.ndarray,
    typical: Sequence[np.ndarray],
    counts: np.ndarray,
    trust: np.ndarray,
    usual_slope: float | None = None,
) -> Stacker:
    """A stacker that gives probabilities under an even prior.

    Parameters
    ----------
    scores, truth : each member's scores for held-out rows, and their classes. There may be none.
    sample_weight : each row's weight in setting the temperatures.
    typical : each member's scores for any rows, which give its scale.
    counts : the training labels of each class.
    trust : each member's prior weight.
    usual_slope : the prior for the inverse temperature of scores whose spread is 1.
    """
    every = slice(None, None, 1 + len(truth) // _MOST_ROWS)
    scores, truth, sample_weight = [s[every] for s in scores], truth[every], sample_weight[every]
    prior = LabelShift.estimate(counts, np.empty((0, len(counts))), is_random=True).prior

    def log_likelihood(logits: np.ndarray) -> float:
        own = logits[np.arange(len(truth)), truth] - np.log(np.exp(logits).sum(axis=1))
        return float(own @ sample_weight)

    def slope(scores: np.ndarray, offset: np.ndarray | float, usual: float, doubt: float) -> float:
        """The most probable inverse temperature, under a log-normal prior around `usual`.

        `doubt` is its standard deviation. Without a prior, rows that are all predicted right
        would ask for an infinite slope.
        """
        if len(truth) == 0:
            return usual
        scores = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)

        def loss(step: float) -> float:
            logits = np.maximum(np.float32(usual * np.exp(doubt * step)) * scores, -60) + offset
            return step**2 / 2 - log_likelihood(logits)

        best = scipy.optimize.minimize_scalar(loss, bounds=(-5, 5), options={"xatol": 0.02})
        return float(usual * np.exp(doubt * best.x))

    usual = usual_slope or 0.2 + 0.5 * np.log(len(counts))
    pairs = zip(scores, typical, strict=True)
    slopes = np.array([slope(s, np.log(prior), usual / spread_of(t), 1.0) for s, t in pairs])
    stacker = Stacker(slopes, trust / trust.sum(), prior, 1.0)
    likelihoods = np.array([p[np.arange(len(truth)), truth] for p in stacker.calibrated(scores)])
    stacker = replace(stacker, weights=_mixture_weights(likelihoods, stacker.weights))
    sharpness = slope(stacker.log_mixture(scores), 0.0, _USUAL_SHARPNESS if usual_slope else 1, 0.3)

    # Even with balanced weights, members favor the classes that had more labels.
    def loss_of_bias(bias: float) -> float:
        mixture = replace(stacker, prior=prior ** (1 - bias)).log_mixture(scores)
        return bias**2 / 2 - log_likelihood(sharpness * mixture)

    bias = 0.0
    if len(truth) and np.ptp(prior) > 0:
        bias = scipy.optimize.minimize_scalar(
            loss_of_bias, bounds=(-1, 1), options={"xatol": 0.02}
        ).x
    return replace(stacker, prior=prior**-bias / (prior**-bias).sum(), sharpness=sharpness)


def _mixture_weights(likelihoods: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The mixture weights that best explain held-out labels, given each member's likelihoods."""
    weights = usual
    for _ in range(100):
        credit = weights[:, None] * (likelihoods + 1e-30)
        credit /= credit.sum(axis=0)
        weights = (credit.sum(axis=1) + _PRIOR_LABELS * usual) / (
            likelihoods.shape[1] + _PRIOR_LABELS
        )
    return weights
