"""What a model's decisions and its verdict aim at."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core.stored import stored

METRICS = ("accuracy", "f1")


@stored("objective")
@dataclass(frozen=True)
class Objective:
    """The metric, and the class whose F1 counts.

    Attributes
    ----------
    metric : "accuracy", "f1", or None for accuracy without giving up any class.
    positive : a class index. If it is None, F1 is the mean over all classes.
    one_vs_rest : only the positive class had labels, so the other stands for any class but it.
    """

    metric: str | None = None
    positive: int | None = None
    one_vs_rest: bool = False

    @classmethod
    def of(cls, metric: str | None, positive: int | None, counts: np.ndarray) -> "Objective":
        """A named class implies F1."""
        if metric is None and positive is not None:
            metric = "f1"
        one_vs_rest = (
            positive is not None
            and len(counts) == 2
            and 0 == counts[1 - positive] < counts[positive]
        )
        return cls(metric, positive, bool(one_vs_rest))

    def for_pool(self, shares: np.ndarray) -> "Objective":
        """Of two classes, the rarer in the pool is the positive one unless the user named one."""
        if self.positive is not None or len(shares) > 2:
            return self
        return replace(self, positive=int(shares[1] <= shares[0]))

    @property
    def rest(self) -> int | None:
        """The index of the class that stands for any label but the positive one, if one does."""
        return 1 - self.positive if self.one_vs_rest and self.positive is not None else None
