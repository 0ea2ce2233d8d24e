"""From a dataset to a model, a prediction for every row, and the report."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from fewlabel.core import processes, progress
from fewlabel.data import Dataset, row_fingerprints
from fewlabel.data.traces import without_trace_words
from fewlabel.encoders import Encoded
from fewlabel.estimators.job import Job, Outcome
from fewlabel.estimators.model import Model, Predictions
from fewlabel.estimators.on_features import fit_on_features
from fewlabel.report import Report, build_report

if TYPE_CHECKING:
    from fewlabel.training.checkpoints import Checkpoints


@dataclass(frozen=True)
class Fit:
    model: Model
    predictions: Predictions  # the model's own, for labeled rows too
    report: Report
    checkpoints: "Checkpoints | None"  # to discard once the result is safe


def fit_model(dataset: Dataset, job: Job, name: str | None = None) -> Fit:
    progress.notice(*dataset.notes)
    with processes.together():
        processes.require_same(lambda: job.digest(row_fingerprints(dataset.inputs), dataset.labels))
        outcome = fit_outcome(dataset, job)
        report = processes.on_first(lambda: _report(outcome, dataset, job, name))
    return Fit(outcome.model, outcome.predictions, report, outcome.checkpoints)


def _report(outcome: Outcome, dataset: Dataset, job: Job, name: str | None) -> Report:
    model, predictions = outcome.model, outcome.predictions
    return build_report(
        name=name,
        method=job.settings.method.name,
        baseline=outcome.baseline_name if model.baseline else None,
        encoders=[encoder.label for encoder in model.encoders],
        dataset=dataset,
        probabilities=predictions.probabilities,
        predicted=predictions.indices,
        novelty=predictions.novelty,
        vectors=partial(model.vectors, outcome.encoded or Encoded(model.encoders, dataset.inputs)),
        shares=outcome.shift.shares,
        assessment=outcome.assessment,
        candidates=outcome.candidates,
        conflicts=outcome.conflicts,
        doubts=outcome.doubts,
        curves=outcome.curves,
        notes=predictions.notes(dataset.inputs) + outcome.notes,
        seed=job.settings.seed,
    )


def fit_outcome(dataset: Dataset, job: Job) -> Outcome:
    inputs, notes = without_trace_words(dataset.inputs, dataset.labels)
    dataset = replace(dataset, inputs=inputs)
    if job.settings.trains_a_network:
        from fewlabel.estimators.on_network import fit_network  # imports torch

        outcome = fit_network(dataset, job, fit_outcome)
    else:
        outcome = fit_on_features(dataset, job)
    return replace(outcome, notes=notes + outcome.notes)
