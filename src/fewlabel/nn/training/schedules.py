"""Functions of a run's progress from 0 to 1: learning rates as a share of the peak, and ramps."""

import math
from collections.abc import Callable

from torch import Tensor

_WARM_UP = 0.05


def ramp(progress: Tensor) -> Tensor:
    """Return the sigmoid ramp-up of Laine and Aila (2017), which reaches 1 at `progress` 1."""
    return (-5 * (1 - progress.clamp(max=1)) ** 2).exp()


def _cosine(progress: float) -> float:
    return min(1, 0.01 + progress / _WARM_UP) * (1 + math.cos(math.pi * progress)) / 2


def _ramps(progress: float) -> float:
    """Up over 80 of 300 epochs, and down over the last 50 (Laine and Aila, 2017)."""
    return math.exp(
        -5 * max(0, 1 - progress * 300 / 80) ** 2 - 12.5 * max(0, 6 * progress - 5) ** 2
    )


SCHEDULES: dict[str, Callable[[float], float]] = {
    "cosine": _cosine,
    "constant": lambda progress: 1.0,
    "partial-cosine": lambda progress: math.cos(7 * math.pi * progress / 16),
    "ramps": _ramps,
    "late-drop": lambda progress: 1.0 if progress < 0.8 else 0.2,
    "late-linear": lambda progress: min(1.0, (1 - progress) / 0.08),
}
