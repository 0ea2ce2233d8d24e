"""Shares out a fit's time limit."""

import math
import time
from collections.abc import Sequence

import numpy as np

from fewlabel.core import progress
from fewlabel.data import Inputs
from fewlabel.encoders import Encoder, encode

_FOR_CANDIDATES = 0.8  # of what encoding leaves; the rest is for labeling and the report
_TIMED_ROWS = 100


class Clock:
    def __init__(self, limit: float | None, started: float | None = None) -> None:
        self._end = (started or time.monotonic()) + (limit or math.inf)

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def deadline_for_candidates(self) -> float:
        return time.monotonic() + _FOR_CANDIDATES * self.left

    def warn_if_encoding_is_too_slow(self, encoders: Sequence[Encoder], inputs: Inputs) -> None:
        """Times a few rows. The cache keeps them, so nothing is spent in vain."""
        if self.left == math.inf or len(inputs) < 5 * _TIMED_ROWS:
            return
        sample = np.linspace(1, len(inputs) - 1, _TIMED_ROWS, dtype=int)
        with progress.hidden():
            encode(encoders, inputs.take(np.array([0])))  # loads the model
            before = self.left
            encode(encoders, inputs.take(sample))
        if (needed := (before - self.left) * len(inputs) / _TIMED_ROWS) > max(self.left, 1):
            progress.notice(
                f"The time limit cannot be kept: encoding the rows takes about {needed:.0f} more "
                "seconds. Raise the limit, or name a quicker --encoder, such as tfidf or pixels."
            )
