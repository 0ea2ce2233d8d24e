"""What the model makes of the rows, counted by class and by confidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.core.scratch import by_rows
from fewlabel.data.dataset import UNLABELED, Dataset
from fewlabel.model.predictions import Predictions as ModelPredictions
from fewlabel.report.facts import MAX_CLASSES_SHOWN, Facts, number

CONFIDENCE_LEVELS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.0)


@dataclass(frozen=True)
class Predictions:
    """The model's predictions for all rows of a fit."""

    probabilities: np.ndarray
    chosen: np.ndarray  # a mask of each row's classes; meaningless for an unreadable row
    confidence: np.ndarray
    labeled: np.ndarray  # readable rows with a label
    pool: np.ndarray  # readable rows without one

    @classmethod
    def of(cls, found: ModelPredictions, labels: np.ndarray) -> "Predictions":
        """From the model's own predictions, and the label of each row."""
        readable, blank = found.readable, labels == UNLABELED
        labeled, pool = np.flatnonzero(readable & ~blank), np.flatnonzero(readable & blank)
        return cls(found.probabilities, found.chosen, found.confidence, labeled, pool)

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each row's class, where it has just one."""
        return self.chosen.argmax(axis=1)

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """How many of `rows` are predicted as each class."""
        return by_rows(
            lambda some: self.chosen[rows[some]].sum(axis=0, keepdims=True),
            (len(rows), self.chosen.shape[1]),
        ).sum(axis=0)

    def main_classes(self) -> np.ndarray:
        """The classes that are predicted at all, or the largest of them, in the classes' order."""
        sizes = self.counts(self.pool) + self.counts(self.labeled)
        largest = np.argsort(-sizes, kind="stable")[:MAX_CLASSES_SHOWN]
        return np.sort(largest[sizes[largest] > 0])


def class_facts(dataset: Dataset, predictions: Predictions, shares: np.ndarray) -> list[Facts]:
    """Each class's name, counts of labels and predictions, and estimated share of the pool."""
    labeled = dataset.counts(dataset.labeled)
    predicted = predictions.counts(predictions.pool)
    return [
        {
            "name": str(name),
            "labeled": int(labeled[index]),
            "predicted": int(predicted[index]),
            "share": number(shares[index]),
        }
        for index, name in enumerate(dataset.classes)
    ]


def acceptance_facts(predictions: Predictions) -> list[Facts]:
    """For each confidence, the unlabeled rows that reach it and the errors expected among them."""
    confidence = predictions.confidence[predictions.pool]
    if len(confidence) == 0:
        return []
    levels = []
    for level in CONFIDENCE_LEVELS:
        accepted = confidence[confidence >= level]
        errors = np.sum(1 - accepted, dtype=np.float64)
        levels.append(
            {"confidence": level, "rows": len(accepted), "expected_errors": round(float(errors), 2)}
        )
    return levels


def corrected_acceptance(levels: list[Facts], rates: np.ndarray) -> list[Facts]:
    """The same `levels`, if the rows that each one adds to the one before err at these `rates`."""
    errors = np.cumsum(np.diff([0, *(level["rows"] for level in levels)]) * rates)
    return [
        level | {"expected_errors": round(float(each), 2)}
        for level, each in zip(levels, errors, strict=True)
    ]
