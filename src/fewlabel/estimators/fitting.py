"""From a dataset to a model, a prediction for every row, and the report."""

from collections.abc import Callable
from dataclasses import dataclass

from fewlabel.core import progress
from fewlabel.data import Dataset
from fewlabel.estimators.job import Job, Outcome
from fewlabel.estimators.model import Model, Predictions
from fewlabel.estimators.on_features import fit_on_features
from fewlabel.report import Report, build_report


@dataclass(frozen=True)
class Fit:
    model: Model
    predictions: Predictions  # the model's own, for labeled rows too
    report: Report
    discard_checkpoints: Callable[[], None]  # for when the result is safe


def fit_model(dataset: Dataset, job: Job, name: str | None = None) -> Fit:
    progress.notice(*dataset.notes)
    outcome = fit_outcome(dataset, job)
    model, predictions = outcome.model, outcome.predictions
    report = build_report(
        name=name,
        method=job.settings.method.name,
        baseline=outcome.baseline_name if model.baseline else None,
        encoders=[encoder.label for encoder in model.encoders],
        dataset=dataset,
        probabilities=predictions.probabilities,
        novelty=predictions.novelty,
        vectors=outcome.vectors,
        shares=outcome.shares.estimate,
        assessment=outcome.assessment,
        candidates=outcome.candidates,
        conflicts=outcome.conflicts,
        doubts=outcome.doubts,
        curves=outcome.curves,
        notes=predictions.notes(dataset.inputs) + outcome.notes,
        seed=job.settings.seed,
    )
    return Fit(model, predictions, report, outcome.discard_checkpoints)


def fit_outcome(dataset: Dataset, job: Job) -> Outcome:
    if not job.settings.trains_a_network:
        return fit_on_features(dataset, job)
    from fewlabel.estimators.on_network import fit_network  # imports torch

    return fit_network(dataset, job, fit_outcome)
