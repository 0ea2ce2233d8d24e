"""The test results of a study's fits, by method, value and seed, and paired differences."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from fewlabel.evaluation.intervals import Z


@dataclass(frozen=True)
class Gain:
    """A difference in accuracy, with its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 unless the interval leaves no doubt."""
        return 1 if self.low > 0 else -1 if self.high < 0 else 0


@dataclass
class Scores:
    """For each method and value of x, by seed, which test rows it got right."""

    right: dict[str, dict[float, dict[int, np.ndarray]]] = field(default_factory=dict)

    def add(self, name: str, x: float, seed: int, right: np.ndarray) -> None:
        self.right.setdefault(name, {}).setdefault(x, {})[seed] = right

    def errors(self, name: str, x: float) -> np.ndarray:
        """The method's test error at `x`, for each seed."""
        return np.array([1 - row.mean() for row in self.right.get(name, {}).get(x, {}).values()])

    def curve(self, name: str) -> dict[float, float]:
        """The method's mean test error, by the value of x."""
        return {x: float(self.errors(name, x).mean()) for x in sorted(self.right.get(name, {}))}

    def gain(self, name: str, x: float, other: str) -> Gain | None:
        """The paired gain over `other`, with an interval for the luck of draws and test rows."""
        own = self.right.get(name, {}).get(x, {})
        theirs = self.right.get(other, {}).get(x, {})
        if not (seeds := sorted(own.keys() & theirs.keys())):
            return None
        differences = np.array([own[seed].astype(float) - theirs[seed] for seed in seeds])
        by_rows = Z * differences.mean(axis=0).std() / np.sqrt(differences.shape[1])
        by_seeds = 0.0
        if len(seeds) > 1:
            spread = differences.mean(axis=1).std(ddof=1) / np.sqrt(len(seeds))
            by_seeds = stdtrit(len(seeds) - 1, 0.975) * spread
        mean, margin = float(differences.mean()), float(np.hypot(by_rows, by_seeds))
        return Gain(mean, max(-1.0, mean - margin), min(1.0, mean + margin))


def labels_needed(curve: dict[float, float], error: float) -> float | None:
    """The number of labels at which a learning curve first falls to `error`, or None.

    It is interpolated on a log scale between the sizes that were run.
    """
    sizes, errors = np.array(list(curve)), np.array(list(curve.values()))
    if not (reached := errors <= error).any():
        return None
    if (first := int(reached.argmax())) == 0:
        return float(sizes[0])
    share = (errors[first - 1] - error) / (errors[first - 1] - errors[first])
    return float(sizes[first - 1] * (sizes[first] / sizes[first - 1]) ** share)
