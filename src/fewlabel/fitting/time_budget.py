"""Shares out the time limit of a fit, and announces its length."""

import math
import time
from collections.abc import Sequence

import numpy as np

from fewlabel.core import progress
from fewlabel.core.wording import duration
from fewlabel.data import Inputs
from fewlabel.encoders import Encoder, encode

_USED_SHARE = 0.85  # of the time left, since no forecast is exact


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
