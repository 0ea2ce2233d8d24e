"""The plain, JSON-ready form of figures, and the facts that an assessment gives."""

import math
from typing import Any

import numpy as np

from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.text_metrics import TextMetrics
from fewlabel.report.privacy import without_paths

Facts = dict[str, Any]

FORMAT = 2
MAX_CLASSES_SHOWN = 100
MAX_MISTAKES = 1000


def number(value: float | None) -> float | None:
    """A plain float, or None in place of NaN, which JSON lacks."""
    return float(value) if value is not None and math.isfinite(value) else None


def estimate_facts(figure: Estimate) -> Facts:
    """A figure as its `estimate` and `interval`."""
    ends = [number(end) for end in figure.interval or [None]]
    return {"estimate": number(figure.estimate), "interval": None if None in ends else ends}


def unknown() -> Facts:
    """A figure that could not be estimated."""
    return estimate_facts(Estimate())


def verdict_facts(assessment: Assessment, baseline: str | None) -> Facts:
    """The accuracies and the verdict, which every task has."""
    compared = assessment if baseline else Assessment(assessment.basis)
    gain = estimate_facts(compared.gain)
    return {
        "accuracy": estimate_facts(assessment.accuracy),
        "baseline_accuracy": estimate_facts(compared.baseline_accuracy),
        "verdict": {
            "outcome": compared.outcome,
            "metric": assessment.metric,
            "gain": gain["estimate"],
            "interval": gain["interval"],
            "basis": assessment.basis,
            "checked": int(assessment.checked),
            "tested": int(assessment.tested),
            "uncovered": float(assessment.uncovered),
            "is_final": assessment.is_final,
            "notes": [without_paths(note) for note in assessment.notes],
        },
    }


def f1_facts(assessment: Assessment, baseline: str | None, task: str | None) -> Facts:
    """The F1 of the model and its baseline, and for several labels a row their macro-F1 too."""
    compared, facts = assessment if baseline else Assessment("none"), {}
    for key in ("f1", "macro_f1") if task == "multilabel" else ("f1",):
        facts[key] = estimate_facts(getattr(assessment, key))
        facts[f"baseline_{key}"] = estimate_facts(getattr(compared, f"baseline_{key}"))
    return facts


def by_class_facts(assessment: Assessment | None, classes: int, of_baseline: bool) -> Facts:
    """The figures for each class, and the evidence behind them.

    They are `of_baseline` if an audit has made the baseline the run's model.
    """
    found = assessment or Assessment("none")
    facts: Facts = {
        key: [estimate_facts(each) for each in getattr(found, key) or [Estimate()] * classes]
        for key in ("precision", "recall", "class_f1")
    }
    facts |= {"confusions": _confusions(found.confusions), "majority": None}
    facts["class_evidence"] = {
        "basis": found.basis,
        "checked": int(found.checked),
        "of_baseline": of_baseline,
    }
    if best := found.majority:
        facts["majority"] = {"class": best.index, "accuracy": best.accuracy, "f1": best.f1}
    facts["precision_recall"] = None
    if curve := found.curve:
        facts["precision_recall"] = {
            "share": curve.share,
            "thresholds": curve.thresholds.tolist(),
            "precision": curve.precision.round(4).tolist(),
            "recall": curve.recall.round(4).tolist(),
            "operating_point": {
                key: facts[key][curve.positive]["estimate"] for key in ("precision", "recall")
            },
        }
    return facts


def overlap_facts(overlap: TextMetrics, baseline: str | None) -> Facts:
    """The verdict and the scores of a text-to-text task."""
    return {
        **verdict_facts(overlap.assessment, baseline),
        "scores": [
            {"name": each.name}
            | {key: estimate_facts(getattr(each, key)) for key in ("own", "baseline", "gain")}
            for each in overlap.scores
        ],
        "checked_examples": overlap.examples,
    }


def generates(facts: Facts) -> bool:
    """Whether the report is of a text-to-text task."""
    return facts.get("task") == "generate"


def is_multilabel(facts: Facts) -> bool:
    """Whether a row has several labels. Then `f1` is micro-F1, and `accuracy` is exact match."""
    return facts.get("task") == "multilabel"


def column(facts: Facts, name: str) -> str:
    """What an output column is called in the predictions, where the input may have had its name."""
    return str(facts.get("columns", {}).get(name, name))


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
