"""The test results of a study's fits, by method, value and seed, and paired differences."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from fewlabel.evaluation.intervals import Z


@dataclass(frozen=True)
class Gain:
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
        return np.array([1 - row.mean() for row in self.right.get(name, {}).get(x, {}).values()])

    def curve(self, name: str) -> dict[float, float]:
        return {x: float(self.errors(name, x).mean()) for x in sorted(self.right.get(name, {}))}

    def gain(self, name: str, x: float, other: str, at: float | None = None) -> Gain | None:
        """On the same draws and test rows. The 95% interval allows for the luck of both."""
        own = self.right.get(name, {}).get(x, {})
        theirs = self.right.get(other, {}).get(x if at is None else at, {})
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
    """Where a curve of error by labels first falls this low, between the sizes that were run."""
    sizes, errors = np.array(list(curve)), np.array(list(curve.values()))
    if not (reached := errors <= error).any():
        return None
    if (first := int(reached.argmax())) == 0:
        return float(sizes[0])
    share = (errors[first - 1] - error) / (errors[first - 1] - errors[first])
    return float(sizes[first - 1] * (sizes[first] / sizes[first - 1]) ** share)
