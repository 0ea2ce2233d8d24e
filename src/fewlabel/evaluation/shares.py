"""How common each class is: what the labels say, and what the pool says.

Predictions given to this module are made as if all classes were equally common.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

_CAUTIOUS_STEPS, _STEPS, _BOLD_STEPS = 1, 3, 30
# A model of few labels misjudges many even shares by up to this (root mean square of their logs).
_USUAL_ERROR = 0.6
# Going all the way to the true shares gains accuracy, but gives up the rare classes.
_BOLDNESS = 0.4
_SHARPENING = 4  # A mean of such probabilities nearly counts the predicted classes.


def label_prior(counts: np.ndarray) -> np.ndarray:
    """The labels' shares, with as much of their unevenness as chance cannot explain."""
    even = np.full(len(counts), 1 / len(counts))
    trust = max(0.0, 1 - (len(counts) - 1) / max(_chi_square(counts, even), 1e-9))
    return trust * counts / counts.sum() + (1 - trust) * even


@dataclass(frozen=True)
class Skew:
    """How uneven the pool is, by the predictions of a model that never learned from it."""

    evidence: float  # the part of the unevenness that the model's errors cannot explain
    goal: np.ndarray  # for the mix of a model's predictions

    @classmethod
    def of(cls, pool: np.ndarray, counts: np.ndarray) -> "Skew":
        """Uneven `counts` of labels bias the model, so that more is put down to its errors."""
        if len(pool) == 0:
            return cls(0.0, np.empty(0))
        classes, shares = pool.shape[1], _pool_shares(pool, _STEPS)
        guessed = (np.bincount(pool.argmax(axis=1), minlength=classes) + 1) / (len(pool) + classes)
        unevenness = max(np.log(shares).var(), np.log(guessed).var(), 1e-9)
        usual = (_USUAL_ERROR * (1 - 1 / classes)) ** 2 + np.log(counts.clip(1)).var() / 4
        return cls(max(0.0, 1 - usual / unevenness), _between(guessed, shares, _BOLDNESS))

    def tilt(self, pool: np.ndarray) -> np.ndarray:
        """A factor for each class that brings the mix of these predictions toward the goal."""
        pool = pool**_SHARPENING + 1e-30
        pool /= pool.sum(axis=1, keepdims=True)
        goal = _between(pool.mean(axis=0) + 1e-12, self.goal, min(1, 1.25 * self.evidence))
        factors = np.ones(len(goal))
        for _ in range(60):
            factors = goal / (pool.T @ (1 / (pool @ factors)) / len(pool) + 1e-9)
            factors = np.clip(factors / factors.mean(), 1e-12, None)
        return factors ** (1 / _SHARPENING)


def _between(start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
    shares = start ** (1 - share) * end**share
    return shares / shares.sum()


def is_quota(counts: np.ndarray) -> bool:
    """Whether it looks as if someone set out to label the same number of each class."""
    return bool((counts == counts.max()).sum() >= max(2, len(counts) / 2))


def unseen_share(counts: np.ndarray) -> float:
    """Good and Turing's estimate of the rows whose class has no label. A quota gives no hint."""
    return 0.0 if is_quota(counts) else float((counts == 1).sum() / counts.sum())


def class_weights(shares: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A weight for each row, so that rows of class `truth` stand for a pool of these shares."""
    weights = shares[truth] / np.bincount(truth)[truth]
    return weights / weights.sum()


@dataclass(frozen=True)
class Shares:
    estimate: np.ndarray
    variants: list[np.ndarray]  # other shares that the evidence allows
    from_labels: bool = False  # they look like a random sample, which no model's errors touch

    @classmethod
    def of_pool(
        cls, pool: np.ndarray, held_out: np.ndarray, truth: np.ndarray, counts: np.ndarray
    ) -> "Shares":
        """From predictions for unlabeled rows, and for held-out rows of class `truth`."""
        given = counts / counts.sum()
        if len(pool) == 0:
            return cls(given, [], from_labels=True)
        cautious, estimate, bold = (
            _pool_shares(pool, steps) for steps in (_CAUTIOUS_STEPS, _STEPS, _BOLD_STEPS)
        )
        if is_quota(counts):
            return cls(estimate, [cautious, bold])
        if chdtrc(len(counts) - 1, _chi_square(counts, cautious)) > 0.05:
            return cls(given, [estimate], from_labels=True)
        # A weak model leans toward even shares, so it may differ from a random sample too.
        if _could_be(given, pool, held_out, truth):
            return cls(given, [cautious], from_labels=True)
        return cls(estimate, [cautious, bold])


def _pool_shares(pool: np.ndarray, steps: int) -> np.ndarray:
    """Expectation maximization (Saerens et al., 2002).

    The first step is the mean prediction, which leans toward even shares. More steps remove that
    lean but magnify the model's errors, so the truth lies somewhere along the way.
    """
    shares = np.full(pool.shape[1], 1 / pool.shape[1])
    for _ in range(steps):
        expected_rows = shares * (pool.T @ (1 / (pool @ shares)))
        shares = (expected_rows + 1) / (len(pool) + len(shares))
    return shares


def _could_be(
    shares: np.ndarray, pool: np.ndarray, held_out: np.ndarray, truth: np.ndarray
) -> bool:
    """Weighted to the pool's true shares, held-out rows get the same mean prediction as it does."""
    if len(truth) == 0:
        return False
    weights = class_weights(shares, truth)
    variance = np.vstack([held_out, pool]).var(axis=0) * (weights @ weights + 1 / len(pool))
    squares = (weights @ held_out - pool.mean(axis=0)) ** 2 / (variance + 1e-12)
    freedom = len(squares) - 1
    return bool(chdtrc(freedom, squares.mean() * freedom) > 0.1)


def _chi_square(counts: np.ndarray, shares: np.ndarray) -> float:
    expected = counts.sum() * shares
    return float(((counts - expected) ** 2 / expected).sum())
