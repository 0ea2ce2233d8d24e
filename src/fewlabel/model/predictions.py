"""What a classifier says about rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewlabel.core.matrices import one_hot
from fewlabel.core.wording import counted, listed
from fewlabel.data import UNLABELED, Dataset, Inputs, describe_row
from fewlabel.data.rows import EMPTY_ROW
from fewlabel.model.novelty import TRUST_IN_NOVEL, discounted


@dataclass(frozen=True)
class Predictions:
    """Probabilities, of shape (rows, classes), and novelty. An unreadable row has NaN in both."""

    probabilities: np.ndarray
    novelty: np.ndarray  # above 1 for a novel row
    decision_weights: np.ndarray  # one for each class

    @classmethod
    def blank(cls, rows: int, decision_weights: np.ndarray) -> Self:
        shape = rows, len(decision_weights)
        return cls(np.full(shape, np.nan), np.full(rows, np.nan), decision_weights)

    @property
    def readable(self) -> np.ndarray:
        return ~np.isnan(self.novelty)

    @property
    def indices(self) -> np.ndarray:
        """The predicted class of each row."""
        if (self.decision_weights == 1).all():  # spares a copy of a large array
            return self.probabilities.argmax(axis=1)
        return (self.probabilities * self.decision_weights).argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the predicted class."""
        return self.probabilities[np.arange(len(self.novelty)), self.indices]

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
        return replace(self, probabilities=self.probabilities[rows], novelty=self.novelty[rows])

    def put(self, rows: np.ndarray, found: "Predictions") -> None:
        self.probabilities[rows], self.novelty[rows] = found.probabilities, found.novelty

    def unread(self, inputs: Inputs, first: int = 0) -> list[str]:
        """Names the rows that could not be read. `first` is the first one's number in its file."""
        rows = np.flatnonzero(~self.readable).tolist()
        return [describe_row(inputs, row, first=first) for row in rows]

    def notes(self, inputs: Inputs) -> list[str]:
        return on_unread(self.unread(inputs))

    def keeping(self, dataset: Dataset) -> "Predictions":
        """With what the user said in place of the model's guesses: labels at confidence 1."""
        probabilities, novelty = self.probabilities.copy(), self.novelty.copy()
        labels, foreign = dataset.labels, dataset.foreign
        novelty[foreign] = np.maximum(novelty[foreign], 2)
        trust = TRUST_IN_NOVEL / novelty[foreign, None]
        probabilities[foreign] = discounted(probabilities[foreign], trust, self.decision_weights)
        given = np.flatnonzero((labels != UNLABELED) & self.readable)
        probabilities[given] = one_hot(labels[given], probabilities.shape[1])
        novelty[given] = 0
        return Predictions(probabilities, novelty, self.decision_weights)


def on_unread(names: list[str]) -> list[str]:
    """Notes on the rows that got no prediction, from their descriptions."""
    notes, pictures = [], [name for name in names if name != EMPTY_ROW]
    if pictures:
        count = counted(len(pictures), "picture")
        notes.append(f"No prediction for {count} that could not be read: {listed(pictures)}.")
    if empty := len(names) - len(pictures):
        notes.append(f"No prediction for {counted(empty, 'row')} whose text is empty.")
    return notes
