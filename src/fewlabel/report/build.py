"""Gathers the facts of one fit."""

from collections.abc import Callable

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.evaluation.assessment import Assessment, MemberScore
from fewlabel.evaluation.label_issues import LabelIssue
from fewlabel.model.objective import Objective
from fewlabel.report.checks import doubt_facts, novel_facts
from fewlabel.report.examples import example_facts
from fewlabel.report.facts import (
    FORMAT,
    Facts,
    by_class_facts,
    estimate_facts,
    f1_facts,
    number,
    verdict_facts,
)
from fewlabel.report.predictions import Predictions, acceptance_facts, class_facts
from fewlabel.report.privacy import short_name, without_paths
from fewlabel.report.projection import map_facts
from fewlabel.report.report import Report


def build_report(
    *,
    name: str | None,
    method: str,
    baseline: str | None,
    encoders: list[str],
    dataset: Dataset,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    novelty: np.ndarray,
    vectors: Callable[[np.ndarray], np.ndarray],
    shares: np.ndarray,
    assessment: Assessment,
    candidates: list[MemberScore],
    doubts: list[LabelIssue],
    conflicts: list[np.ndarray],
    curves: list[Facts],
    notes: list[str],
    seed: int,
    objective: Objective,
) -> Report:
    """Make the report of a fit.

    `probabilities` holds the model's calibrated prediction for every row, or NaN for a row that
    could not be read. `vectors` gives the features of the rows that it is asked for. `shares` are
    the estimated class shares of the pool. `baseline` is None when no unlabeled rows were used.
    """
    predictions = Predictions.of(probabilities, predicted, dataset.labels)
    assessed, positive = verdict_facts(assessment, baseline), objective.positive
    return Report(
        {
            "format": FORMAT,
            "name": short_name(name) if name else None,
            "method": method,
            "baseline": baseline,
            "uses_baseline": False,
            "metric": objective.metric or "accuracy",
            "positive": None if positive is None else str(dataset.classes[positive]),
            **assessed,
            **f1_facts(assessment, baseline),
            **by_class_facts(assessment, len(dataset.classes), of_baseline=False),
            "comparison": {
                # Copies that outlast a later assessment, to stay comparable with the candidates.
                "accuracy": dict(assessed["accuracy"]),
                "baseline_accuracy": dict(assessed["baseline_accuracy"]),
                "candidates": [_candidate_facts(candidate) for candidate in candidates],
            },
            "training": curves,
            "input": _input_facts(dataset, predictions) | {"one_class": objective.one_vs_rest},
            "encoders": [short_name(encoder) for encoder in encoders],
            "seed": int(seed),
            "notes": [without_paths(note) for note in notes],
            "shares_stated": dataset.shares is not None,
            **doubt_facts(dataset, doubts, conflicts),
            **prediction_facts(dataset, probabilities, predicted, novelty, vectors, shares, seed),
        }
    )


def prediction_facts(
    dataset: Dataset,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    novelty: np.ndarray,
    vectors: Callable[[np.ndarray], np.ndarray],
    shares: np.ndarray,
    seed: int,
) -> Facts:
    """Every fact that changes when a run's model is swapped for another."""
    predictions = Predictions.of(probabilities, predicted, dataset.labels)
    return {
        "novel": novel_facts(dataset, predictions, novelty, vectors, seed),
        "classes": class_facts(dataset, predictions, shares),
        "acceptance": acceptance_facts(predictions),
        "threshold": None,
        "precision_check": None,
        "examples": example_facts(dataset.inputs, predictions),
        "map": map_facts(vectors, predictions, seed),
    }


def _candidate_facts(candidate: MemberScore) -> Facts:
    return {
        "name": without_paths(candidate.name),
        "uses_unlabeled": bool(candidate.uses_pool),
        "weight": number(candidate.weight),
        "accuracy": estimate_facts(candidate.accuracy),
    }


def _input_facts(dataset: Dataset, predictions: Predictions) -> Facts:
    schema, rows, labeled = dataset.inputs.schema, len(dataset.labels), len(dataset.labeled)
    return {
        "kind": schema.kind,
        "rows": rows,
        "labeled": labeled,
        "suggested": len(dataset.picked),
        "unlabeled": rows - labeled,
        "unreadable": rows - len(predictions.labeled) - len(predictions.pool),
        "columns": [{"name": str(column.name), "role": column.role} for column in schema.columns],
        "notes": [without_paths(note) for note in dataset.notes],
    }
