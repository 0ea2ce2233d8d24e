"""How well validation sets of each size rank the methods."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class AtSize:
    """How well disjoint validation sets of one size measure and rank the methods."""

    size: int
    sets: int
    means: list[float]  # of each method's error
    spreads: list[float]  # its standard deviation over the disjoint sets
    flips: float | None  # how often two methods rank otherwise than on the test; a tie is half
    picks: float  # how often the best on the test ranks first


def at_size(right: list[np.ndarray], tested: list[np.ndarray], size: int) -> AtSize:
    """Cut the validation rows into sets of `size`, and compare their rankings with the test's.

    Parameters
    ----------
    right : list of ndarray of shape (methods, rows)
        For each seed, which validation rows each method got right.
    tested : list of ndarray of shape (methods,)
        For each seed, the test accuracies.
    """
    means, spreads, flips, picks = [], [], [], []
    for rows, accuracies in zip(right, tested, strict=True):
        sets = rows[:, : rows.shape[1] // size * size].reshape(len(rows), -1, size).mean(axis=2)
        means.append(1 - sets.mean(axis=1))
        spreads.append(sets.std(axis=1, ddof=1))
        for one, other in combinations(range(len(rows)), 2):
            if order := np.sign(accuracies[one] - accuracies[other]):
                flips.append((1 - order * np.sign(sets[one] - sets[other])).mean() / 2)
        leaders = sets == sets.max(axis=0)
        picks.append((leaders[accuracies == accuracies.max()].sum(axis=0) / leaders.sum(0)).mean())
    mean, spread = (np.mean(values, axis=0).tolist() for values in (means, spreads))
    flipped = float(np.mean(flips)) if flips else None
    return AtSize(size, right[0].shape[1] // size, mean, spread, flipped, float(np.mean(picks)))


def hoeffding_margin(size: int) -> float:
    """Hoeffding's 95% bound on how far an error measured on `size` rows is from the truth."""
    return math.sqrt(math.log(2 / _SIGNIFICANCE) / (2 * size))


def hoeffding_size(margin: float) -> int:
    """The number of rows at which Hoeffding's bound falls to `margin`."""
    return math.ceil(math.log(2 / _SIGNIFICANCE) / (2 * margin**2))
