"""Geometry and row order for the page's interval charts and tables."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fewlabel.report.facts import MAX_CLASSES_SHOWN, Facts

MAX_MATRIX_CLASSES = 12
MAX_PAIRS = 12


@dataclass(frozen=True)
class Axis:
    """The range of an interval chart."""

    low: float = 0.0
    high: float = 1.0

    def at(self, value: float) -> str:
        """A position along the axis, as a CSS length."""
        return f"{100 * min(max((value - self.low) / (self.high - self.low), 0), 1):.1f}%"


def gain_axis(verdict: Facts) -> Axis:
    """Centered on no gain, and just wide enough."""
    reach = max(abs(value or 0) for value in [verdict["gain"], *(verdict["interval"] or [])])
    limit = next((end for end in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5) if end > reach), 1.0)
    return Axis(-limit, limit)


def accuracy_axis(figures: Iterable[Facts]) -> Axis:
    """From the round figure below the lowest interval up to 100%."""
    lowest = min((each["interval"][0] for each in figures if each["interval"]), default=0)
    return Axis(min(math.floor(lowest * 10), 9) / 10)


def comparison_rows(facts: Facts) -> list[Facts]:
    """The candidates by weight, then the model and its baseline. Empty if none was scored."""
    comparison = facts["comparison"]
    candidates = sorted(comparison["candidates"], key=lambda each: -(each["weight"] or 0))
    rows = [candidate | {"role": "candidate"} for candidate in candidates]
    if len(rows) == 1 and rows[0]["name"] == facts["method"]:
        rows = []
    for role, name, accuracy, uses_unlabeled in [
        ("model", facts["method"], comparison["accuracy"], facts["baseline"] is not None),
        ("baseline", facts["baseline"], comparison["baseline_accuracy"], False),
    ]:
        if name:
            row = {"name": name, "accuracy": accuracy, "uses_unlabeled": uses_unlabeled}
            rows.append(row | {"role": role, "weight": None})
    return rows if len(rows) > 1 and (candidates or comparison["accuracy"]["interval"]) else []


def classes_by_size(facts: Facts) -> list[Facts]:
    """The classes that are listed, most often predicted first."""
    ordered = sorted(facts["classes"], key=lambda each: (-each["predicted"], -each["labeled"]))
    return ordered[:MAX_CLASSES_SHOWN]


def confusion_matrix(facts: Facts) -> list[list[int]] | None:
    """Rows by given class and predicted class. None when the classes are too many to draw."""
    confusions, size = facts["confusions"], len(facts["classes"])
    if size > MAX_MATRIX_CLASSES:
        return None
    matrix = [[0] * size for _ in range(size)]
    for index, rows in enumerate(confusions["correct"]):
        matrix[index][index] = rows
    for mistake in confusions["mistakes"]:
        matrix[mistake["given"]][mistake["predicted"]] = mistake["rows"]
    return matrix


def class_tags(facts: Facts) -> list[str]:
    """A stand-in for each class where its name does not fit: short names, or else numbers."""
    names = [each["name"] for each in facts["classes"]]
    if all(0 < len(name) <= 3 for name in names):
        return names
    return [str(index + 1) for index in range(len(names))]
