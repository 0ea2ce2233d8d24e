"""A confidence threshold above which predictions are as precise as asked, with 95% confidence.

This is risk control by hypothesis tests, as in Learn then Test (Angelopoulos et al., 2021). A
fixed sequence of tests would stop at an early error, so all thresholds share one sequential test
instead. It goes down the checked rows from the surest, and a threshold passes if the errors so far
are few enough for the rows so far. The chance that any imprecise threshold passes is at most the
chance that rows which err at exactly the allowed rate would ever pass, which is computed exactly.
Nothing is assumed of the confidence: it need be neither calibrated nor ordered by accuracy.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from fewlabel.model.threshold import DECIMALS, rounded

# A sample is tested at its first size and each time that it has doubled. The chances of error of
# all those tests sum to 5%, so one may label more rows until a threshold passes.
_ERROR, _FIRST_ERROR = 0.05, 0.0475
_MOST_DOUBLINGS = 5  # that advice looks ahead
_CHECKPOINTS = 200  # A larger sample passes only at this many counts of rows.


def fewest_rows(precision: float) -> int:
    """The smallest sample that can show this precision, if it has no error at all."""
    return math.ceil(math.log(_FIRST_ERROR) / math.log(precision))


def usual_rows(precision: float) -> int:
    """A sample that gives a useful threshold: one in which the precision allows ten errors."""
    return round(10 / (1 - precision))


def lowest_to_draw(confidence: np.ndarray, precision: float, size: int) -> float:
    """The confidence from which on to draw `size` rows, given that of all rows that could be.

    No threshold can lie below it, but a row below the final threshold is a wasted label. The
    model's confidence may be off either way, so the share of rows drawn from is kept in bounds.
    Both bounds rise with the sample, since a larger one can prove a lower threshold.
    """
    if len(confidence) <= size:
        return 0.0
    caution = min(1.0, usual_rows(precision) / size)
    share = np.clip(np.mean(confidence >= 1 - 2.8 * (1 - precision)), 0.5, 0.9)
    share += (1 - caution) * min(0.3, 1 - share)
    rows = max(size, round(share * len(confidence)))
    return float(np.sort(confidence)[-rows]) if rows < len(confidence) else 0.0


@dataclass(frozen=True)
class PrecisionSample:
    """Rows drawn at random among those with a confidence of `lowest` or more.

    Attributes
    ----------
    precision : the share of accepted rows that must be right.
    lowest : see `lowest_to_draw`. It is 0 for a test file.
    first : the size at which the sample was first tested.
    confidence, right : for each row, in the order drawn. A skipped row is not right.
    """

    precision: float
    lowest: float
    first: int
    confidence: np.ndarray
    right: np.ndarray

    def threshold(self) -> float | None:
        """The lowest confidence that has passed, or None."""
        passed = [self._lowest_passing(self.first * 2**look, look) for look in range(self._looks)]
        return min((each for each in passed if each is not None), default=None)

    def rows_to_next_test(self) -> int:
        """How many more rows it takes until the sample is tested again."""
        return self.first * 2**self._looks - len(self.right)

    def rows_needed(self) -> int | None:
        """How many more rows would give a threshold, if they err as these did. None if too many."""
        size, looks = len(self.right), self._looks
        for look in range(looks, looks + _MOST_DOUBLINGS):
            wanted = self.first * 2**look
            if size == 0 or self._lowest_passing(size, look, wanted / size) is not None:
                return wanted - size
        return None

    @property
    def _looks(self) -> int:
        return (len(self.right) // self.first).bit_length()

    def _lowest_passing(self, size: int, look: int, repeats: float = 1) -> float | None:
        """Test the first `size` rows, each counted `repeats` times."""
        order = np.argsort(-self.confidence[:size], kind="stable")
        confidence, errors = self.confidence[order], np.cumsum(~self.right[order]) * repeats
        rows = np.round(np.arange(1, size + 1) * repeats).astype(int)
        allowed = allowed_errors(int(rows[-1]), self.precision, error_of_look(look))[rows]
        # A threshold cannot part rows of equal confidence, and reaches down to the next row.
        below = np.r_[confidence[1:], -np.inf]
        passing = np.flatnonzero((errors <= allowed) & (below < confidence))
        if len(passing) == 0:
            return None
        return max(self.lowest, float(rounded(below[passing[-1]] + 10.0**-DECIMALS)))


def error_of_look(look: int) -> float:
    """The chance of error that the test may take after the sample has doubled `look` times."""
    return _FIRST_ERROR if look == 0 else (_ERROR - _FIRST_ERROR) / 2**look


@cache
def allowed_errors(size: int, precision: float, error: float) -> np.ndarray:
    """The most errors with which the surest 0, 1, ..., `size` rows pass; -1 where none do.

    Each count of rows gets a binomial test at one and the same level (Pocock, 1977): the laxest
    at which all of them together keep the chance of `error`.
    """
    rows = np.unique(np.linspace(1, size, _CHECKPOINTS).round().astype(int))

    def boundary(level: float) -> np.ndarray:
        allowed = np.full(size + 1, -1)
        allowed[rows] = scipy.stats.binom.ppf(level, rows, 1 - precision) - 1
        return np.maximum.accumulate(allowed)

    safe, lax = error / _CHECKPOINTS, 2 * error
    for _ in range(14):
        middle = math.sqrt(safe * lax)
        if chance_of_passing(boundary(middle), precision) <= error:
            safe = middle
        else:
            lax = middle
    return boundary(safe)


def chance_of_passing(allowed: np.ndarray, precision: float) -> float:
    """The chance that independent rows of just this precision are ever within `allowed`."""
    counts = np.arange(allowed[-1] + 1)
    waiting = (counts == 0).astype(float)  # the chance of each count of errors, with no pass yet
    passed, seen = 0.0, 0
    for rows in (np.flatnonzero(np.diff(allowed)) + 1).tolist():
        more = scipy.stats.binom.pmf(counts, rows - seen, 1 - precision)
        waiting = scipy.signal.convolve(waiting, more)[: len(counts)]
        passed += waiting[: allowed[rows] + 1].sum()
        waiting[: allowed[rows] + 1], seen = 0, rows
    return float(passed)
