"""From a dataset to a model, a prediction for every row, and the report."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fewlabel.core import processes, progress
from fewlabel.data import Dataset, row_fingerprints
from fewlabel.encoders import FeatureStore
from fewlabel.fit.context import FitContext, FitResult
from fewlabel.fit.pipeline import fit_classifier
from fewlabel.model.model import Model
from fewlabel.model.predictions import Predictions
from fewlabel.report import Report, build_report

if TYPE_CHECKING:
    from fewlabel.nn.training.checkpoints import Checkpoints


@dataclass(frozen=True)
class Fit:
    model: Model
    predictions: Predictions  # the model's own, for labeled rows too
    report: Report
    checkpoints: "Checkpoints | None"  # to discard once the result is safe


def fit_model(dataset: Dataset, context: FitContext, name: str | None = None) -> Fit:
    progress.notice(*dataset.notes)
    with processes.together():
        processes.require_same(
            lambda: context.digest(row_fingerprints(dataset.inputs), dataset.labels)
        )
        outcome = fit_classifier(dataset, context)
        report = processes.on_first(lambda: _report(outcome, dataset, context, name))
    return Fit(outcome.model, outcome.predictions, report, outcome.checkpoints)


def _report(outcome: FitResult, dataset: Dataset, context: FitContext, name: str | None) -> Report:
    model, predictions = outcome.model, outcome.predictions
    return build_report(
        name=name,
        method=context.config.method.name,
        baseline=outcome.baseline_name if model.baseline else None,
        encoders=[encoder.label for encoder in model.encoders],
        dataset=dataset,
        probabilities=predictions.probabilities,
        predicted=predictions.indices,
        novelty=predictions.novelty,
        vectors=partial(
            model.vectors, outcome.encoded or FeatureStore(model.encoders, dataset.inputs)
        ),
        shares=outcome.shift.shares,
        assessment=outcome.assessment,
        candidates=outcome.candidates,
        conflicts=outcome.conflicts,
        doubts=outcome.doubts,
        curves=outcome.curves,
        notes=predictions.notes(dataset.inputs) + outcome.notes,
        seed=context.config.seed,
        objective=model.objective,
    )
