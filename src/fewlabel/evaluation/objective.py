"""What a model's decisions and its verdict aim at."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.evaluation.label_shift import LabelShift

METRICS = ("accuracy", "f1")
# By default, a class that would get less than this part of its share counts as given up.
_GIVEN_UP_BELOW = 0.6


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
        """A named class implies F1. Of two classes, the one with fewer labels is the positive."""
        if metric is None and positive is not None:
            metric = "f1"
        one_vs_rest = (
            positive is not None
            and len(counts) == 2
            and 0 == counts[1 - positive] < counts[positive]
        )
        if positive is None and len(counts) == 2:
            positive = int(counts[1] <= counts[0])
        return cls(metric, positive, bool(one_vs_rest))

    @property
    def rest(self) -> int | None:
        """The index of the class that stands for any label but the positive one, if one does."""
        return 1 - self.positive if self.one_vs_rest and self.positive is not None else None

    def decision_weights(self, even: np.ndarray, shift: LabelShift) -> np.ndarray:
        """A factor for each class: the prediction is the class of highest weighted probability.

        `even` has probabilities under an even prior for a sample of rows. A class that is
        predicted too seldom gets the factor at which it is predicted for its share of them.
        Precision then equals recall, which gives a higher F1 than a threshold that trusts the
        probabilities themselves.
        """
        weights = np.ones(len(shift.shares))
        if len(even) == 0 or self.metric == "accuracy":
            return weights
        shares, probabilities = shift.expected_mix(even), even * shift.prior
        floors = np.where(shift.prior < 1 / len(shares), _GIVEN_UP_BELOW, 0.0)
        if self.metric == "f1":
            floors[slice(None) if self.positive is None else self.positive] = 1.0
        best = probabilities.max(axis=1)
        for index in np.argsort(shares, kind="stable"):
            own, wanted = probabilities[:, index], max(1, round(shares[index] * len(even)))
            if (own >= best).sum() < floors[index] * wanted:
                ratios = np.sort(best / (own + 1e-30))[wanted - 1 : wanted + 1]
                weights[index] = np.exp(np.log(ratios).mean())
                best = np.maximum(best, weights[index] * own)
        return weights
