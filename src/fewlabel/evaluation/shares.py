"""How common each class is: what the labels say, and what the pool says."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

_MOST_ROWS = 5000
_STEPS = (3, 1, 30)  # the estimate, then its cautious and its bold variant


def label_prior(counts: np.ndarray) -> np.ndarray:
    """The labels' shares, with as much of their unevenness as chance cannot explain."""
    even = np.full(len(counts), 1 / len(counts))
    trust = max(0.0, 1 - (len(counts) - 1) / max(_chi_square(counts, even), 1e-9))
    return trust * counts / counts.sum() + (1 - trust) * even


def is_quota(counts: np.ndarray) -> bool:
    """Whether it looks as if someone set out to label the same number of each class."""
    return bool((counts == counts.max()).sum() >= max(2, len(counts) / 2))


def unseen_share(counts: np.ndarray) -> float:
    """Good and Turing's estimate of the rows whose class has no label. A quota gives no hint."""
    return 0.0 if is_quota(counts) else float((counts == 1).sum() / counts.sum())


@dataclass(frozen=True)
class Shares:
    estimate: np.ndarray
    variants: list[np.ndarray]  # other shares that the evidence allows

    @classmethod
    def of_pool(cls, probabilities: np.ndarray, counts: np.ndarray) -> "Shares":
        """From calibrated predictions for the unlabeled rows, and the labels' counts.

        The mean prediction leans toward the prior. Expectation maximization (Saerens et al., 2002)
        removes that lean but magnifies the model's errors, so the truth lies along its path.
        """
        given = counts / counts.sum()
        if len(probabilities) == 0:
            return cls(given, [])
        sample = probabilities[:: 1 + len(probabilities) // _MOST_ROWS]
        path = [label_prior(counts)]
        likelihoods = sample / path[0]
        for _ in range(max(_STEPS)):
            in_pool = path[-1] * (likelihoods.T @ (1 / (likelihoods @ path[-1]))) / len(sample)
            path.append(
                (len(probabilities) * in_pool + counts) / (len(probabilities) + counts.sum())
            )
        estimate, *variants = (path[steps] for steps in _STEPS)
        agreement = chdtrc(len(counts) - 1, _chi_square(counts, path[1]))
        if not is_quota(counts) and agreement > 0.01:
            # The labels may well be a random sample, which the model's errors do not touch.
            return cls(given, [estimate])
        return cls(estimate, variants)


def _chi_square(counts: np.ndarray, shares: np.ndarray) -> float:
    expected = counts.sum() * shares
    return float(((counts - expected) ** 2 / expected).sum())
