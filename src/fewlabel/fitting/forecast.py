"""Forecasts how long a fit on features takes here, and what pool its time limit allows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fewlabel.core.threads import worker_count, workers
from fewlabel.data import Inputs
from fewlabel.encoders import Encoder
from fewlabel.fitting.costs import Workload
from fewlabel.fitting.members import expected_members
from fewlabel.fitting.time_budget import TimeBudget, encoding_seconds
from fewlabel.methods import Auto, Method
from fewlabel.model.scorers.neighbors import nearest

_FOR_THE_POOL = 0.7  # of the spare time
_TIMED_ROWS, _FEWEST_ROWS, _SMALLEST_POOL = 240, 500, 500
_COMPARING = 4.0e-9  # seconds to compare two rows, on the core that `Workload` counts in
_WORTH_TIMING = 5.0  # seconds on that core


@dataclass(frozen=True)
class CostModel:
    """A fit's seconds on this machine.

    Attributes
    ----------
    method : the classifier's; None for several labels a row, whose learner costs little.
    rows : all that are labeled in the end.
    extras : whether a blend fits the members that are kept for tables at full effort.
    encoding : the seconds to encode one.
    pace : this machine's seconds for each of those in which `work` counts; 0 if it was not timed.
    """

    method: Method | None
    work: Workload
    rows: int
    extras: bool = False
    encoding: float = 0.0
    pace: float = 0.0
    threads: int = 1

    def timed(self, encoders: Sequence[Encoder], inputs: Inputs, budget: TimeBudget) -> "CostModel":
        """Measure the costs on a sample of `inputs`, whose features the cache then keeps."""
        is_small = len(inputs) < _FEWEST_ROWS * (1 if budget.left < math.inf else 4)
        nominal = replace(self, pace=1.0).seconds(self.work.pool)
        if is_small and nominal < _WORTH_TIMING:
            return self
        encoding, threads = encoding_seconds(encoders, inputs, _TIMED_ROWS), worker_count()
        points = np.random.default_rng(0).standard_normal((8000, 128), np.float32)
        times = []
        with workers() as executor:
            for _ in range(int(np.clip(nominal / 3, 3, 30))):  # about 1% of a long fit
                begun = time.monotonic()
                list(executor.map(partial(nearest, points, count=16), [points[:1024]] * threads))
                times.append(time.monotonic() - begun)
        pace = float(np.median(times)) / (1024 * len(points) * _COMPARING)
        return replace(self, encoding=encoding, pace=pace, threads=threads)

    def seconds(self, pool: int) -> float:
        """The time to fit on a pool of this size and label all rows, apart from encoding."""
        work = replace(self.work, pool=pool)
        fitting = work.fitting(
            expected_members(self.method, work, self.extras) if self.method else [], self.threads
        )
        return self.pace * fitting + self._labeling(pool)

    def planned(self, pool: int, budget: TimeBudget) -> tuple[int, list[str]]:
        """Announce the forecast, and return the pool size that the limit allows, with notes."""
        encoding, wanted = self.rows * self.encoding, pool
        cure = "Raise the limit, or name a quicker --encoder, such as tfidf or pixels."
        notes = budget.announce(
            encoding + self.seconds(pool),
            encoding + self._labeling(0) + (budget.left < math.inf),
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
        return (self.rows - encoded) * self.encoding + self._labeling(pool)

    def _labeling(self, pool: int) -> float:
        # A named method looks each new row up among the pool. A student needs no search.
        searches = 2 if pool and not isinstance(self.method, Auto | None) else 0
        work = replace(self.work, pool=pool)
        return self.pace * self.rows * work.labeling(searches, self.threads)
