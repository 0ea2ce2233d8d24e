"""Snapshot ensembles (Huang et al., 2017): one run with a cyclic rate yields several networks."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from fewlabel.core.settings import setting
from fewlabel.methods.trained.supervised import Supervised


@dataclass
class Snapshots(Supervised):
    """A snapshot ensemble, trained on the labels alone.

    The learning rate runs through several cosine cycles, and the probabilities of the networks at
    their ends are averaged.

    References
    ----------
    Huang et al. (2017). Snapshot Ensembles: Train 1, Get M for Free.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Snapshots
    >>> model = FewLabelClassifier(Snapshots(cycles=3))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "snapshots"
    suits = "An ensemble for the price of one training. Predicting takes longer."

    cycles: int = setting(
        5, "cosine cycles, which replace the schedule; each ends in a snapshot", 1, 100
    )
    ema: Any = setting(0.0, "decay of the weight average that is kept; 0 for none", 0, 1)

    def snapshot_steps(self) -> list[int]:
        cycles = range(1, self.cycles + 1)
        return sorted({math.ceil(cycle * self.steps / self.cycles) for cycle in cycles})

    def rate(self, index: int) -> float:
        start, end = next(c for c in pairwise([0, *self.snapshot_steps()]) if index < c[1])
        return (1 + math.cos(math.pi * (index - start) / (end - start))) / 2
