"""The rows on which a model was checked: those that audits drew, their answers, and test rows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fewlabel.data import UNLABELED
from fewlabel.evaluation.audit import allocation

MOST_ROWS = 5000  # of each stratum, over all audits of the verdict


class TestRow(NamedTuple):
    """A test row's class, and what the fitted model and its baseline said of it."""

    truth: int
    own: int
    baseline: int
    own_confidence: float
    baseline_confidence: float
    used_baseline: bool  # whether the baseline was then the run's model


def mark_of(key: str) -> int:
    """The fingerprint in a test row's key, which goes on with the number of the copy."""
    return int(key.partition("-")[0])


@dataclass
class VerdictDraws:
    """The rows of the audits that compare the model with its baseline.

    Each stratum is shuffled once, and audits take it in that order. So an audit is just how far it
    reaches into each, and drawing again without answering cannot fish for better rows.

    Attributes
    ----------
    orders : the rows of each stratum. The first is where the models disagree.
    offered : how far each audit that was drawn reaches.
    looks : those of `offered` that were answered.
    """

    orders: list[list[int]] = field(default_factory=list)
    offered: list[list[int]] = field(default_factory=list)
    looks: list[list[int]] = field(default_factory=list)

    @property
    def reach(self) -> list[int]:
        """How many rows of each stratum the answered audits took."""
        return self.looks[-1] if self.looks else [0] * len(self.orders)

    @property
    def taken(self) -> list[int]:
        """The rows of the answered audits."""
        return self._rows(self.reach)

    def draw(self, size: int) -> list[int]:
        """Offer the next rows."""
        left = [len(order) - used for order, used in zip(self.orders, self.reach, strict=True)]
        end = [used + more for used, more in zip(self.reach, allocation(size, left), strict=True)]
        if end not in self.offered:
            self.offered.append(end)
        return self.offers()[self.offered.index(end)]

    def offers(self) -> list[list[int]]:
        """For each audit that was drawn, its rows that are not yet taken."""
        taken = set(self.taken)
        return [[row for row in self._rows(end) if row not in taken] for end in self.offered]

    def take(self, offer: int) -> None:
        """Count the rows of one of `offers` from now on, with an answer or without."""
        self.looks.append(np.maximum(self.reach, self.offered[offer]).tolist())

    def _rows(self, end: list[int]) -> list[int]:
        return [row for order, n in zip(self.orders, end, strict=True) for row in order[:n]]


@dataclass
class PrecisionDraws:
    """The sample from which a threshold for one precision is set. See `PrecisionSample`.

    Attributes
    ----------
    precision, lowest : as there.
    first : as there, or 0 until the sample is large enough to be tested.
    sample : its rows in order: a number for a row of the run, and the key of a test row.
    queue : the run's rows that were drawn for it, in order.
    offered : how far into `queue` each audit reaches.
    is_begun : whether an audit has been answered, or a test file given, for this precision.
    """

    precision: float
    lowest: float
    first: int = 0
    sample: list[int | str] = field(default_factory=list)
    queue: list[int] = field(default_factory=list)
    offered: list[int] = field(default_factory=list)
    is_begun: bool = False

    @property
    def taken(self) -> list[int]:
        """The rows of the answered audits."""
        return [row for row in self.sample if isinstance(row, int)]

    def draw(self, size: int, order: list[int], answered: Collection[int]) -> list[int]:
        """Offer the next rows of `order`, of which `size` have no answer yet."""
        queued, start = set(self.queue), len(self.taken)
        rows = self.queue[start:] + [row for row in order if row not in queued]
        rows = rows[: np.searchsorted(np.cumsum([r not in answered for r in rows]), size) + 1]
        self.queue[start : start + len(rows)] = rows
        if start + len(rows) not in self.offered:
            self.offered.append(start + len(rows))
        return rows

    def offers(self) -> list[list[int]]:
        """For each audit that was drawn, its rows that are not yet taken."""
        start = len(self.taken)
        return [self.queue[start:end] for end in self.offered]

    def take(self, offer: int) -> None:
        """Count the rows of one of `offers` from now on, with an answer or without."""
        self.sample += self.offers()[offer]


@dataclass
class AuditState:
    """All the evidence on one fitted model. Rows of the run are named by their position.

    Attributes
    ----------
    seed : of the order in which rows are drawn.
    earlier : the fit's own figures, as the report had them before any row was checked.
    verdict : the audits that compare the model with its baseline.
    precisions : a sample for each precision that was asked for, the latest last.
    answers : the true class of each row that has one.
    tests : the test rows, by a key that is the same whenever a row is evaluated again.
    test_notes : what limits the test rows as evidence, as sentences.
    """

    seed: int | None = None
    earlier: dict[str, Any] | None = None
    verdict: VerdictDraws = field(default_factory=VerdictDraws)
    precisions: list[PrecisionDraws] = field(default_factory=list)
    answers: dict[int, int] = field(default_factory=dict)
    tests: dict[str, TestRow] = field(default_factory=dict)
    test_notes: list[str] = field(default_factory=list)

    @classmethod
    def from_plain(cls, content: dict[str, Any], version: int) -> "AuditState":
        """Undo `dataclasses.asdict` and JSON, for an audit.json of either format."""
        answers = {int(row): int(truth) for row, truth in content["answers"].items()}
        if version == 1:
            orders = [[entry[0] for entry in order] for order in content["orders"]]
            verdict = VerdictDraws(orders, content["offered"], content["looks"])
            return cls(verdict=verdict, answers=answers)
        parts: dict[str, Any] = {
            "verdict": VerdictDraws(**content["verdict"]),
            "precisions": [PrecisionDraws(**each) for each in content["precisions"]],
            "answers": answers,
            "tests": {key: TestRow(*row) for key, row in content["tests"].items()},
        }
        return cls(**content | parts)

    def taken(self) -> np.ndarray:
        """Return the rows of all answered audits."""
        return np.unique([row for each in self._draws for row in each.taken]).astype(int)

    def unanswered(self) -> np.ndarray:
        """Return the rows that answered audits skipped."""
        return np.setdiff1d(self.taken(), list(self.answers))

    def drawn(self) -> np.ndarray:
        """Return every row that was ever drawn."""
        offered = [row for each in self._draws for offer in each.offers() for row in offer]
        return np.unique([*self.taken(), *offered, *self.answers]).astype(int)

    def record(self, answers: dict[int, int]) -> None:
        """Add the true classes of drawn rows. UNLABELED is a skip, and keeps any earlier answer.

        The audits that these rows came from then count in full, so that no row can be left out.
        """
        new = set(answers).difference(self.taken().tolist(), self.answers)
        self.answers |= {row: int(truth) for row, truth in answers.items() if truth != UNLABELED}
        while offers := [
            (len(new.intersection(rows)), -len(rows), kind, index)
            for kind, draws in enumerate(self._draws)
            for index, rows in enumerate(draws.offers())
            if rows and (new.intersection(rows) or self.answers.keys() >= set(rows))
        ]:
            *_, kind, index = max(offers)
            draws = self._draws[kind]
            new.difference_update(draws.offers()[index])
            draws.take(index)
            if isinstance(draws, PrecisionDraws):
                self.make_latest(draws)

    def make_latest(self, draws: PrecisionDraws) -> None:
        """Make this the precision that the model's threshold is for."""
        draws.is_begun = True
        self.precisions = [each for each in self.precisions if each is not draws] + [draws]

    @property
    def _draws(self) -> list[VerdictDraws | PrecisionDraws]:
        return [self.verdict, *self.precisions]
