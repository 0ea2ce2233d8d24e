"""The plain, JSON-ready form of figures, and the facts that an assessment gives."""

import math
from typing import Any

import numpy as np

from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.text_metrics import TextMetrics
from fewlabel.report.privacy import without_paths

Facts = dict[str, Any]

FORMAT = 1
MAX_CLASSES_SHOWN = 100
MAX_MISTAKES = 1000


def number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def estimate_facts(figure: Estimate) -> Facts:
    ends = [number(end) for end in figure.interval or [None]]
    return {"estimate": number(figure.estimate), "interval": None if None in ends else ends}


def assessment_facts(assessment: Assessment, baseline: str | None, class_count: int) -> Facts:
    """Every fact that is replaced when the model is checked against other rows."""
    compared = assessment if baseline else Assessment(assessment.basis)
    gain = estimate_facts(compared.gain)
    return {
        "accuracy": estimate_facts(assessment.accuracy),
        "baseline_accuracy": estimate_facts(compared.baseline_accuracy),
        "verdict": {
            "outcome": compared.outcome,
            "gain": gain["estimate"],
            "interval": gain["interval"],
            "basis": assessment.basis,
            "checked": int(assessment.checked),
            "is_final": assessment.is_final,
            "notes": [without_paths(note) for note in assessment.notes],
        },
        "recall": [
            estimate_facts(each) for each in assessment.recall or [Estimate()] * class_count
        ],
        "confusions": _confusions(assessment.confusions),
    }


def overlap_facts(overlap: TextMetrics, baseline: str | None) -> Facts:
    """The same for a text-to-text task."""
    shared = assessment_facts(overlap.assessment, baseline, 0)
    return {
        **{key: shared[key] for key in ("accuracy", "baseline_accuracy", "verdict")},
        "scores": [
            {"name": each.name}
            | {key: estimate_facts(getattr(each, key)) for key in ("own", "baseline", "gain")}
            for each in overlap.scores
        ],
        "checked_examples": overlap.examples,
    }


def generates(facts: Facts) -> bool:
    return facts.get("task") == "generate"


def _confusions(matrix: np.ndarray | None) -> Facts | None:
    """Only the commonest mistakes are listed, as a full matrix grows with classes squared."""
    if matrix is None:
        return None
    given, predicted = np.nonzero(matrix)
    wrong = np.flatnonzero(given != predicted)
    sizes = matrix[given[wrong], predicted[wrong]].astype(int)
    commonest = wrong[np.argsort(-sizes, kind="stable")[:MAX_MISTAKES]]
    return {
        "checked": [int(rows) for rows in matrix.sum(axis=1)],
        "correct": [int(rows) for rows in matrix.diagonal()],
        "mistakes": [
            {"given": int(row), "predicted": int(column), "rows": int(matrix[row, column])}
            for row, column in zip(given[commonest], predicted[commonest], strict=True)
        ],
    }
