"""Forecasts how long a fit takes, and shares out its time limit."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core import progress
from fewlabel.core.threads import workers
from fewlabel.core.wording import duration
from fewlabel.data import Inputs
from fewlabel.encoders import Encoder, encode
from fewlabel.model.scorers.neighbors import nearest

_USED_SHARE = 0.85  # of the time left, since no forecast is exact
_FOR_THE_POOL = 0.7  # of the spare time
_TIMED_ROWS, _FEWEST_ROWS, _SMALLEST_POOL = 240, 500, 500
# Costs in comparisons of two rows, as measured for `auto`: to fit a row of the pool, beyond
# finding its neighbors in so many graphs; and to label a row, beyond any searches of the pool.
_TO_FIT, _GRAPHS = 150_000, 8
_TO_LABEL = 10_000


class TimeBudget:
    """The time limit of a fit, less what is reserved for its last steps."""

    def __init__(self, limit: float | None, started: float | None = None) -> None:
        self._started = started or time.monotonic()
        self._end = self._started + (limit or math.inf)
        self._reserved = 0.0

    @property
    def left(self) -> float:
        """Seconds; infinite without a limit."""
        return self._end - self._reserved - time.monotonic()

    @property
    def deadline(self) -> float:
        """The time on the monotonic clock by which a step that can be cut short should end."""
        return time.monotonic() + _USED_SHARE * self.left

    def reserve(self, seconds: float) -> None:
        """Set time aside for work that comes last, such as labeling and writing the rows."""
        self._reserved += seconds

    def affordable(self, fixed: float, flexible: float, why: str) -> tuple[float, list[str]]:
        """The share of the `flexible` seconds that fits beside the `fixed` ones, and notes."""
        share = float(np.clip((_USED_SHARE * self.left - fixed) / flexible, 0, 1))
        return share, self.announce(fixed + share * flexible, fixed, why)

    def announce(self, needed: float, least: float, why: str, cure: str = "") -> list[str]:
        """Say how long the rest takes, or that its `least` part, `why`, passes the limit."""
        if least > self.left:
            total = time.monotonic() - self._started + least + self._reserved
            note = f"The time limit cannot be kept: {why} takes about {duration(total)}. {cure}"
            progress.notice(note.strip())
            return [note.strip()]
        if (needed := min(needed, self.left) + self._reserved) >= progress.WORTH_SAYING:
            progress.notice(f"This will take about {duration(needed)}.")
        return []


def encoding_seconds(encoders: Sequence[Encoder], inputs: Inputs, rows: int) -> float:
    """The time to encode a row, measured on about so many, whose features the cache then keeps."""
    sample = inputs.take(np.unique(np.linspace(len(inputs) - 1, 0, rows, False, dtype=int)))
    with progress.hidden():
        encode(encoders, inputs.take(np.array([0])))  # loads the model
        start = time.monotonic()
        encode(encoders, sample)
    return (time.monotonic() - start) / len(sample)


@dataclass(frozen=True)
class CostModel:
    """Seconds on this machine: to encode a row, and to compare it with one of the pool."""

    rows: int
    encoding: float = 0.0
    comparing: float = 0.0
    searches: int = 0  # of the pool, to label a row; a student needs none

    @classmethod
    def timed(
        cls, encoders: Sequence[Encoder], inputs: Inputs, more: int, budget: TimeBudget
    ) -> "CostModel":
        """Measure the costs on a sample of `inputs`, whose features the cache then keeps.

        `more` is the number of further rows, such as test rows, to be labeled afterward.
        """
        if len(inputs) < _FEWEST_ROWS * (1 if budget.left < math.inf else 4):
            return cls(len(inputs) + more)
        encoding = encoding_seconds(encoders, inputs, _TIMED_ROWS)
        points = np.random.default_rng(0).standard_normal((8000, 128), np.float32)
        with workers() as executor:
            for _ in range(2):  # The first round warms up.
                begun = time.monotonic()
                list(
                    executor.map(lambda some: nearest(points, some, 16), np.split(points[:2048], 8))
                )
        comparing = (time.monotonic() - begun) / (2048 * len(points))
        return cls(len(inputs) + more, encoding, comparing)

    def seconds(self, pool: int) -> float:
        """The time to fit on a pool of this size and label all rows, apart from encoding."""
        fitting = pool * (_TO_FIT + _GRAPHS * pool)
        labeling = self.rows * _TO_LABEL + (self.rows - pool) * self.searches * pool
        return self.comparing * (fitting + labeling)

    def planned(self, pool: int, budget: TimeBudget) -> tuple[int, list[str]]:
        """Announce the forecast, and return the pool size that the limit allows, with notes."""
        encoding, wanted = self.rows * self.encoding, pool
        cure = "Raise the limit, or name a quicker --encoder, such as tfidf or pixels."
        notes = budget.announce(
            encoding + self.seconds(pool),
            encoding + self.seconds(0) + (budget.left < math.inf),
            "reading, encoding and labeling the rows",
            cure if encoding > max(1, budget.left / 2) else "",
        )
        spare = _FOR_THE_POOL * (budget.left - encoding)
        while pool > _SMALLEST_POOL and self.seconds(pool) > spare:
            pool = max(_SMALLEST_POOL, int(0.9 * pool))
        if pool < wanted:
            notes.append(
                f"The time limit cut the pool to {pool:,} rows. To repeat this fit, use "
                f"--set pool_rows={pool}."
            )
        return pool, notes

    def labeling(self, encoded: int, pool: int) -> float:
        """Seconds to label all rows, once so many are `encoded`."""
        rest = self.rows - encoded
        return rest * self.encoding + self.comparing * (
            self.rows * _TO_LABEL + rest * self.searches * pool
        )
