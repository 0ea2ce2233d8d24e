"""Label shift: how common each class is in the pool, which the labels need not reflect.

The shares are estimated by expectation maximization (Saerens et al., 2002) under a Dirichlet
prior. The labels add their counts to that prior only if they look like a random sample.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

# The pool's predictions count as this many labels a class. More would magnify the model's errors.
POOL_WORTH = 8.0
# By about this much, in log shares, a model of few labels misjudges an even pool of many classes.
ESTIMATION_ERROR = 0.6
_EM_STEPS = 40
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class LabelShift:
    """The classes' shares of the pool.

    Attributes
    ----------
    shares : the estimate, shape (classes,).
    alternatives : other shares that the evidence allows, for intervals.
    strength : from 0 to 1, the part of the shares' unevenness that is no estimation error.
    unseen : the share of rows whose class has no label.
    """

    shares: np.ndarray
    alternatives: tuple[np.ndarray, ...] = ()
    strength: float = 1.0
    unseen: float = 0.0

    @classmethod
    def estimate(
        cls,
        counts: np.ndarray,
        pool: np.ndarray,
        is_random: bool,
        guessed: np.ndarray | float = 0.0,
    ) -> "LabelShift":
        """From the labels' `counts` and the `pool`'s probabilities under an even prior.

        `pool` has shape (rows, classes), and may have no rows. `guessed` has the random labels
        of each class that teachers' answers are worth.
        """
        sampled = counts * is_random
        evidence = sampled + guessed
        worth = POOL_WORTH * max(1, counts.min() / 5)  # More labels make a better model.
        if len(pool):  # No row counts as more than one label.
            worth = min(worth, len(pool) / len(counts))
        shares = _em(pool, evidence + 1, worth)
        alternatives = tuple(_em(pool, evidence + 1, worth * f) for f in (0.25, 4))
        # Positive-part James-Stein shrinkage of the log shares toward even ones.
        error = (ESTIMATION_ERROR * (1 - 1 / len(counts))) ** 2
        error *= POOL_WORTH / (worth + evidence.mean())
        strength = max(0.0, 1 - error / max(float(np.log(shares).var()), 1e-9))
        # Good and Turing's estimate holds only for a random sample.
        unseen = float((sampled == 1).sum() / max(1, sampled.sum()))
        return cls(shares, alternatives, strength, unseen)

    @property
    def prior(self) -> np.ndarray:
        """The factors for probabilities that were made under an even prior."""
        return _normalized(self.shares**self.strength)

    def expected_mix(self, probabilities: np.ndarray) -> np.ndarray:
        """The shares, as far as they are known; otherwise the mean of the model's predictions."""
        return _normalized((probabilities.mean(axis=0) + 1e-12) ** (1 - self.strength) * self.prior)


def is_random_sample(counts: np.ndarray, out_of_fold: np.ndarray, pool: np.ndarray) -> bool:
    """Whether the labels could be a random sample of the pool.

    They are none if they fill a quota for each class, or if their mean out-of-fold probabilities
    differ from those of the pool. That test holds however poorly the model is calibrated.
    """
    if is_quota(counts):
        return False
    if len(out_of_fold) == 0 or len(pool) == 0:
        return len(pool) == 0
    variance = np.vstack([out_of_fold, pool]).var(axis=0) * (1 / len(out_of_fold) + 1 / len(pool))
    squares = (out_of_fold.mean(axis=0) - pool.mean(axis=0)) ** 2 / (variance + 1e-12)
    freedom = len(counts) - 1
    return bool(chdtrc(freedom, squares.mean() * freedom) > _SIGNIFICANCE)


def is_quota(counts: np.ndarray) -> bool:
    """Whether it looks as if someone set out to label the same number of each class."""
    return bool((counts == counts.max()).sum() >= max(2, len(counts) / 2))


def class_weights(shares: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A weight for each row, so that rows of class `truth` stand for a pool of these shares."""
    weights = shares[truth] / np.bincount(truth)[truth]
    return weights / weights.sum()


def _em(pool: np.ndarray, prior_counts: np.ndarray, worth: float) -> np.ndarray:
    shares = _normalized(prior_counts)
    for _ in range(_EM_STEPS if len(pool) else 0):
        expected = shares * (pool.T @ (1 / (pool @ shares))) / len(pool)
        shares = _normalized(prior_counts + worth * len(shares) * expected)
    return shares


def _normalized(values: np.ndarray) -> np.ndarray:
    return values / values.sum()
