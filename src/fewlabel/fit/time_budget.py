"""Forecasts how long a fit takes, and shares out its time limit."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core import progress
from fewlabel.core.threads import worker_count, workers
from fewlabel.core.wording import duration
from fewlabel.data import Inputs
from fewlabel.encoders import Encoder, encode
from fewlabel.model.scorers.neighbors import nearest

_FOR_CANDIDATES = 0.85  # of the spare time; the rest is for the blend and the verdict
_FOR_THE_POOL = 0.7  # of the spare time
_SURE_THREADS = 2  # More speed labeling up too, but by no sure amount.
_TIMED_ROWS, _FEWEST_ROWS, _SMALLEST_POOL = 240, 500, 500
# Costs in comparisons of two rows, as measured for `auto`: to fit a row of the pool, beyond
# finding its neighbors in so many graphs; and to label a row, beyond so many searches of the pool.
_TO_FIT, _GRAPHS = 150_000, 8
_TO_LABEL, _SEARCHES = 10_000, 3


class TimeBudget:
    def __init__(self, limit: float | None, started: float | None = None) -> None:
        self._started = started or time.monotonic()
        self._end = self._started + (limit or math.inf)
        self._to_write = 0.0

    @property
    def left(self) -> float:
        return self._end - self._to_write - time.monotonic()

    def reserve_for_writing(self, seconds: float) -> None:
        self._to_write = seconds

    def announce(self, needed: float, least: float, why: str, cure: str = "") -> list[str]:
        """Say how long the rest takes, or that its `least` part, `why`, passes the limit."""
        if least > self.left:
            total = time.monotonic() - self._started + least + self._to_write
            note = f"The time limit cannot be kept: {why} takes about {duration(total)}. {cure}"
            progress.notice(note.strip())
            return [note.strip()]
        if (needed := min(needed, self.left) + self._to_write) >= progress.WORTH_SAYING:
            progress.notice(f"This will take about {duration(needed)}.")
        return []


@dataclass(frozen=True)
class CostModel:
    """Seconds on this machine: to encode a row, and to compare it with one of the pool."""

    rows: int
    encoding: float = 0.0
    comparing: float = 0.0

    @classmethod
    def timed(
        cls, encoders: Sequence[Encoder], inputs: Inputs, more: int, clock: TimeBudget
    ) -> "CostModel":
        """The cache keeps the rows that are timed, so nothing is spent in vain.

        So many `more` rows are to be labeled afterward.
        """
        if len(inputs) < _FEWEST_ROWS * (1 if clock.left < math.inf else 4):
            return cls(len(inputs) + more)
        sample = inputs.take(np.linspace(1, len(inputs) - 1, _TIMED_ROWS, dtype=int))
        points = np.random.default_rng(0).standard_normal((8000, 128), np.float32)
        with progress.hidden():
            encode(encoders, inputs.take(np.array([0])))  # loads the model
            start = time.monotonic()
            encode(encoders, sample)
        between = time.monotonic()
        with workers() as executor:
            for _ in range(2):  # The first round warms up.
                begun = time.monotonic()
                list(
                    executor.map(lambda some: nearest(points, some, 16), np.split(points[:2048], 8))
                )
        comparing = (time.monotonic() - begun) / (2048 * len(points))
        return cls(len(inputs) + more, (between - start) / _TIMED_ROWS, comparing)

    def seconds(self, pool: int) -> float:
        """To fit on a pool of this size and label all rows, without encoding them."""
        fitting = pool * (_TO_FIT + _GRAPHS * pool)
        labeling = self.rows * _TO_LABEL + (self.rows - pool) * _SEARCHES * pool
        return self.comparing * (fitting + labeling)

    def planned(self, pool: int, clock: TimeBudget) -> tuple[int, list[str]]:
        """Announces the time. Gives as much of the pool as the limit allows, and notes."""
        encoding, wanted = self.rows * self.encoding, pool
        notes = clock.announce(
            encoding + self.seconds(pool),
            encoding + self.seconds(0) + (clock.left < math.inf),
            "reading, encoding and labeling the rows",
            "Raise the limit, or name a quicker --encoder, such as tfidf or pixels."
            * (encoding > max(1, clock.left / 2)),
        )
        spare = _FOR_THE_POOL * (clock.left - encoding)
        while pool > _SMALLEST_POOL and self.seconds(pool) > spare:
            pool = max(_SMALLEST_POOL, int(0.9 * pool))
        if pool < wanted:
            notes.append(
                f"The time limit cut the pool to {pool:,} rows. To repeat this fit, use "
                f"--set pool_rows={pool}."
            )
        return pool, notes

    def budget(self, clock: TimeBudget, held: int, pool: int) -> "Deadline":
        """Once the `held` rows are encoded. Any other is yet to be, and to be tried for novelty."""
        rest = self.rows - held
        spare = clock.left - rest * (self.encoding + self.comparing * (pool + _TO_LABEL / 3))
        threads = min(worker_count(), _SURE_THREADS)
        return Deadline(time.monotonic() + _FOR_CANDIDATES * spare, self.rows // threads)


@dataclass(frozen=True)
class Deadline:
    """Until when candidates may be fitted. Each moves that by what it needs to label the rows."""

    deadline: float = math.inf
    rows: int = 0  # that each thread labels

    def after(self, seconds_a_row: float) -> "Deadline":
        return replace(self, deadline=self.deadline - self.rows * seconds_a_row)

    @property
    def is_spent(self) -> bool:
        return time.monotonic() > self.deadline
