"""What a classifier says about rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewlabel.core.scratch import by_rows, release, taken
from fewlabel.core.wording import counted, listed
from fewlabel.data import UNLABELED, Dataset, Inputs, describe_row
from fewlabel.data.rows import EMPTY_ROW
from fewlabel.model.novelty import TRUST_IN_NOVEL, discounted


@dataclass(frozen=True)
class Predictions:
    """Probabilities, of shape (rows, classes), and novelty. An unreadable row has NaN in both.

    Many probabilities are mapped from the disk, so whatever reads all goes a few rows at a time.
    """

    probabilities: np.ndarray
    novelty: np.ndarray  # above 1 for a novel row
    decision_weights: np.ndarray  # one for each class

    @classmethod
    def blank(cls, rows: int, decision_weights: np.ndarray) -> Self:
        shape = rows, len(decision_weights)
        gaps = by_rows(lambda some: np.full((some.stop - some.start, shape[1]), np.nan), shape)
        return cls(gaps, np.full(rows, np.nan), decision_weights)

    @property
    def readable(self) -> np.ndarray:
        return ~np.isnan(self.novelty)

    @property
    def indices(self) -> np.ndarray:
        """The predicted class of each row."""
        return self._by_rows(lambda part: (part.probabilities * self.decision_weights).argmax(1))

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the predicted class."""
        return self._by_rows(
            lambda part: np.take_along_axis(part.probabilities, part.indices[:, None], 1)[:, 0]
        )

    @property
    def chosen(self) -> np.ndarray:
        """Whether each row gets each class, shape (rows, classes)."""
        return self.indices[:, None] == np.arange(len(self.decision_weights))

    def doubt(self, counts: np.ndarray) -> np.ndarray:
        """How torn the model is on each row, and more so for a class with few labels (`counts`)."""
        second, first = np.partition(self.probabilities, -2, axis=1)[:, -2:].T
        labels = counts[self.probabilities.argmax(axis=1)]
        return (1 - first) * np.sqrt(second / first) / (1 + labels) ** 0.25

    def take(self, rows: np.ndarray) -> Self:
        probabilities = taken(self.probabilities, rows)
        return replace(self, probabilities=probabilities, novelty=self.novelty[rows])

    def put(self, rows: np.ndarray, found: "Predictions") -> None:
        self.probabilities[rows], self.novelty[rows] = found.probabilities, found.novelty
        release()

    def unread(self, inputs: Inputs, first: int = 0) -> list[str]:
        """Names the rows that could not be read. `first` is the first one's number in its file."""
        rows = np.flatnonzero(~self.readable).tolist()
        return [describe_row(inputs, row, first=first) for row in rows]

    def notes(self, inputs: Inputs) -> list[str]:
        return on_unread(self.unread(inputs))

    def keeping(self, dataset: Dataset) -> Self:
        """With what the user said in place of the model's guesses: labels at confidence 1."""
        novelty, is_foreign = self.novelty.copy(), np.zeros(len(self.novelty), bool)
        is_foreign[dataset.foreign] = True
        novelty[is_foreign] = np.maximum(novelty[is_foreign], 2)
        is_given = (dataset.labels != UNLABELED) & self.readable

        def kept(some: slice) -> np.ndarray:
            probabilities, foreign = self.probabilities[some].copy(), is_foreign[some]
            trust = TRUST_IN_NOVEL / novelty[some][foreign, None]
            weights = self.decision_weights
            probabilities[foreign] = discounted(probabilities[foreign], trust, weights)
            given = np.flatnonzero(is_given[some])
            targets = dataset.targets(some.start + given)  # NaN where the user did not say
            probabilities[given] = np.where(np.isnan(targets), probabilities[given], targets)
            return probabilities

        probabilities = by_rows(kept, self.probabilities.shape)
        return replace(self, probabilities=probabilities, novelty=np.where(is_given, 0, novelty))

    def _by_rows(self, function: Callable[[Self], np.ndarray]) -> np.ndarray:
        def of(some: slice) -> np.ndarray:
            part = replace(self, probabilities=self.probabilities[some], novelty=self.novelty[some])
            return function(part)

        return by_rows(of, self.probabilities.shape)


def on_unread(names: list[str]) -> list[str]:
    """Notes on the rows that got no prediction, from their descriptions."""
    notes, pictures = [], [name for name in names if name != EMPTY_ROW]
    if pictures:
        count = counted(len(pictures), "picture")
        notes.append(f"No prediction for {count} that could not be read: {listed(pictures)}.")
    if empty := len(names) - len(pictures):
        notes.append(f"No prediction for {counted(empty, 'row')} whose text is empty.")
    return notes
