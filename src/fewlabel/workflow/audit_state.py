"""The rows that a run's audits drew, and the answers so far."""

from dataclasses import dataclass, field

import numpy as np

from fewlabel.data import UNLABELED
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.audit import Stratum, allocation, assess_audit

MOST_ROWS = 5000  # of each stratum, over all audits


@dataclass
class AuditState:
    """The rows that a model's audits drew, and the answers so far.

    The rows form two strata: where the model and its baseline disagree, and where they agree.
    Each pair below is for those two. Both are shuffled once, and audits take them in that order.
    So an audit is just how far it reaches into each, and drawing again without answering cannot
    fish for better rows.
    """

    has_baseline: bool
    sizes: list[int]
    orders: list[list[list[int]]]  # a row, the model's class for it and the baseline's
    offered: list[list[int]] = field(default_factory=list)
    looks: list[list[int]] = field(default_factory=list)  # those of `offered` that were answered
    answers: dict[str, int] = field(default_factory=dict)  # by row

    @classmethod
    def begun(
        cls, rows: np.ndarray, own: np.ndarray, baseline: np.ndarray | None, seed: int | None
    ) -> "AuditState":
        """Shuffle `rows`, for which the model predicts `own` and the baseline `baseline`."""
        table = np.c_[rows, own, own if baseline is None else baseline]
        table = np.random.default_rng(seed).permutation(table)
        parts = [table[(table[:, 1] != table[:, 2]) == differs] for differs in (True, False)]
        sizes, orders = list(map(len, parts)), [part[:MOST_ROWS].tolist() for part in parts]
        return cls(baseline is not None, sizes, orders)

    @property
    def reach(self) -> list[int]:
        """How many rows of each stratum the answered audits took."""
        return self.looks[-1] if self.looks else [0, 0]

    def draw(self, size: int) -> np.ndarray:
        """The next rows, in the data's order, which hides where the models disagree."""
        left = [len(order) - used for order, used in zip(self.orders, self.reach, strict=True)]
        end = [used + more for used, more in zip(self.reach, allocation(size, *left), strict=True)]
        if end not in self.offered:
            self.offered.append(end)
        return self._rows(self.reach, end)

    def unanswered(self) -> np.ndarray:
        """Return the rows that answered audits skipped."""
        rows = self._rows([0, 0], self.reach)
        return rows[[str(row) not in self.answers for row in rows]]

    def drawn(self) -> np.ndarray:
        """Return every row that was ever drawn."""
        return self._rows([0, 0], np.max([[0, 0], *self.offered], axis=0).tolist())

    def record(self, answers: dict[int, int]) -> None:
        """Add the true classes of drawn rows. UNLABELED is a skip, and keeps any earlier answer."""
        places = [{entry[0]: at for at, entry in enumerate(order, 1)} for order in self.orders]
        last = [max(place.get(row, 0) for row in answers) for place in places]
        if ((needed := np.maximum(last, self.reach)) > self.reach).any():
            covering = [end for end in self.offered if (needed <= end).all()]
            self.looks.append(min(covering, key=sum, default=needed.tolist()))
        self.answers |= {str(row): int(c) for row, c in answers.items() if c != UNLABELED}

    def assessment(self) -> Assessment:
        """Return the accuracies and the verdict that the answers so far give."""
        strata = []
        for size, order, used in zip(self.sizes, self.orders, self.reach, strict=True):
            rows, own, baseline = np.array(order[:used], dtype=int).reshape(-1, 3).T
            truth = np.array([self.answers.get(str(row), UNLABELED) for row in rows])
            strata.append(Stratum(size, own, baseline, truth))
        looks = len({look[0] for look in self.looks} - {0}), len(self.looks)
        return assess_audit(strata[0], strata[1], looks, self.has_baseline)

    def _rows(self, start: list[int], end: list[int]) -> np.ndarray:
        spans = zip(self.orders, start, end, strict=True)
        return np.sort(np.array([e[0] for order, a, b in spans for e in order[a:b]], dtype=int))
