"""Gathers the facts of one fit."""

from dataclasses import asdict
from functools import partial

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.encoders import FeatureStore
from fewlabel.evaluation.assessment import MemberScore, TeacherScore
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.context import FitResult
from fewlabel.model.model import Model
from fewlabel.model.predictions import Predictions as ModelPredictions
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
    result: FitResult, dataset: Dataset, config: FitConfig, name: str | None = None
) -> Report:
    """Make the report of a classifier's fit. `name` is that of the data."""
    assert result.shift is not None
    model, found, assessment = result.model, result.predictions, result.assessment
    objective, baseline = model.objective, result.baseline_name if model.baseline else None
    assessed, positive = verdict_facts(assessment, baseline), objective.positive
    return Report(
        {
            "format": FORMAT,
            "task": model.task,
            "name": short_name(name) if name else None,
            "method": config.method.name,
            "baseline": baseline,
            "uses_baseline": False,
            "metric": objective.metric or "accuracy",
            "positive": None if positive is None else str(dataset.classes[positive]),
            "positive_stated": config.positive is not None,
            **assessed,
            **f1_facts(assessment, baseline, model.task),
            **by_class_facts(assessment, len(dataset.classes), of_baseline=False),
            "comparison": {
                # Copies that outlast a later assessment, to stay comparable with the candidates.
                "accuracy": dict(assessed["accuracy"]),
                "baseline_accuracy": dict(assessed["baseline_accuracy"]),
                "candidates": [_candidate_facts(candidate) for candidate in result.candidates],
            },
            "teachers": [_teacher_facts(teacher) for teacher in result.teachers],
            "training": result.curves,
            "input": _input_facts(dataset, found) | {"one_class": objective.one_vs_rest},
            "encoders": [short_name(encoder.label) for encoder in model.encoders],
            "seed": int(config.seed),
            "notes": [without_paths(note) for note in found.notes(dataset.inputs) + result.notes],
            "shares_stated": dataset.shares is not None,
            **doubt_facts(dataset, result.doubts, result.conflicts),
            **prediction_facts(
                model, found, dataset, result.shift.shares, config.seed, result.encoded
            ),
        }
    )


def prediction_facts(
    model: Model,
    found: ModelPredictions,
    dataset: Dataset,
    shares: np.ndarray,
    seed: int,
    encoded: FeatureStore | None = None,
) -> Facts:
    """Every fact that changes when a run's model is swapped for another.

    `shares` are the estimated class shares of the pool, and `encoded` any features at hand.
    """
    predictions = Predictions.of(found, dataset.labels)
    vectors = partial(model.vectors, encoded or FeatureStore(model.encoders, dataset.inputs))
    return {
        "novel": novel_facts(dataset, predictions, found.novelty, vectors, seed),
        "classes": class_facts(dataset, predictions, shares),
        "acceptance": acceptance_facts(predictions),
        "threshold": None,
        "precision_check": None,
        "examples": example_facts(dataset.inputs, predictions),
        "map": map_facts(vectors, predictions, seed) if model.task == "classify" else None,
    }


def _candidate_facts(candidate: MemberScore) -> Facts:
    return {
        "name": without_paths(candidate.name),
        "uses_unlabeled": bool(candidate.uses_pool),
        "weight": number(candidate.weight),
        "accuracy": estimate_facts(candidate.accuracy),
    }


def _teacher_facts(teacher: TeacherScore) -> Facts:
    facts = asdict(teacher) | {"accuracy": estimate_facts(teacher.accuracy)}
    return facts | {"name": without_paths(teacher.name)}


def _input_facts(dataset: Dataset, found: ModelPredictions) -> Facts:
    schema, rows, labeled = dataset.inputs.schema, len(dataset.labels), len(dataset.labeled)
    return {
        "kind": schema.kind,
        "rows": rows,
        "labeled": labeled,
        "suggested": len(dataset.picked),
        "unlabeled": rows - labeled,
        "unreadable": rows - int(found.readable.sum()),
        "columns": [{"name": str(column.name), "role": column.role} for column in schema.columns],
        "notes": [without_paths(note) for note in dataset.notes],
    }
