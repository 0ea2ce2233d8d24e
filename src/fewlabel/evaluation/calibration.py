"""The error rate in each band of confidence: the model's expectation, corrected by checked rows."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.special import expit, logit

from fewlabel.evaluation.strata import Rows

_PRIOR_ROWS = 10  # The model's expectation for a bin weighs as much as this many checked rows.
_PRIOR_VARIANCE = 2.0  # of an offset to the log-odds of an error
_SMALLEST_RATE, _LARGEST_OFFSET = 1e-3, 30.0


def error_rates(pool: Rows, checked: Rows, edges: np.ndarray, accuracy: float | None) -> np.ndarray:
    """The share of errors among the `pool`'s rows in each band, which begins at one of `edges`.

    `edges` rise from 0. The rates add up to `accuracy`, if that is known. A bin is one stratum's
    part of a band, so that its `checked` rows are a random sample of it.
    """
    strata = np.unique(np.r_[pool.stratum, checked.stratum])
    shape = len(strata), len(edges)

    def summed(rows: Rows, values: np.ndarray | float) -> np.ndarray:
        band, sums = np.searchsorted(edges, rows.confidence, "right") - 1, np.zeros(shape)
        np.add.at(sums, (np.searchsorted(strata, rows.stratum), band), values)
        return sums

    # A sliver of a row in the middle of each bin gives a rate to the bands that the pool lacks.
    sliver, middles = 1e-6, (edges + np.r_[edges[1:], 1]) / 2
    sizes = summed(pool, 1) + sliver
    expected = (summed(pool, 1 - pool.confidence) + sliver * (1 - middles)) / sizes
    counts, wrong = summed(checked, 1), summed(checked, checked.own != checked.truth)

    # One offset carries the lesson of all checked rows to the bins that have few.
    odds = _log_odds(expected)
    offset = _root(lambda x: (wrong - counts * expit(odds + x)).sum() - x / _PRIOR_VARIANCE)
    rates = (wrong + _PRIOR_ROWS * expit(odds + offset)) / (counts + _PRIOR_ROWS)
    if accuracy is not None:  # The bins with the fewest checked rows give way most.
        odds, give = _log_odds(rates), _PRIOR_ROWS / (counts + _PRIOR_ROWS)
        offset = _root(lambda x: 1 - accuracy - np.average(expit(odds + give * x), weights=sizes))
        rates = expit(odds + give * offset)
    return np.average(rates, axis=0, weights=sizes)


def _log_odds(rates: np.ndarray) -> np.ndarray:
    return logit(np.clip(rates, _SMALLEST_RATE, 1 - _SMALLEST_RATE))


def _root(falling: Callable[[float], float]) -> float:
    """Where a falling function is zero, or the nearest offset that is allowed."""
    if falling(-_LARGEST_OFFSET) <= 0:
        return -_LARGEST_OFFSET
    if falling(_LARGEST_OFFSET) >= 0:
        return _LARGEST_OFFSET
    return float(scipy.optimize.brentq(falling, -_LARGEST_OFFSET, _LARGEST_OFFSET))
