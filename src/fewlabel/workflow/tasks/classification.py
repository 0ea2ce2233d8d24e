"""The task of giving each row one class."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fewlabel.core import processes
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data import (
    UNKNOWN_CLASS,
    UNLABELED,
    Dataset,
    Inputs,
    Source,
    dataset_from_source,
    labels_from_source,
    row_fingerprints,
)
from fewlabel.data.io.writing import Added
from fewlabel.data.labels.added import NONE_OF_THESE, meaning_of, merged_labels
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.parsing import MARKERS, class_finder
from fewlabel.data.labels.stated_shares import with_shares
from fewlabel.data.values.cells import cell_text, spelling_key
from fewlabel.encoders import FeatureStore
from fewlabel.evaluation.acquisition import next_rows
from fewlabel.evaluation.hunting import likeliest_rows
from fewlabel.evaluation.verdict import assess_on_test
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.distillation import distilled
from fewlabel.fitting.pipeline import fit_classifier
from fewlabel.model.model import Model
from fewlabel.model.predictions import Predictions
from fewlabel.report import Report, build_report
from fewlabel.report.build import prediction_facts
from fewlabel.workflow.evidence import Evidence
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.record import RowRecord
from fewlabel.workflow.tasks.base import Task, with_interval

if TYPE_CHECKING:
    from fewlabel.workflow.run import Run

_IS_A_STUDENT = "So that it holds no rows, the model is a student of the baseline that was audited."


class Classification(Task[Dataset, Model]):
    """Single-label classification. See `Task` for the methods."""

    does = "gives each row one class"
    class_noun = "class"
    how_to_answer = f"its class or with '{NONE_OF_THESE}'"

    def read(self, source: Source, options: FitOptions, answers: Sequence[Answers]) -> Dataset:
        config, columns = options.config, options.columns(source)
        dataset = dataset_from_source(
            source, **columns, classes=config.classes, answers=answers, positive=config.positive
        )
        return with_shares(dataset, config.shares)

    def read_test(
        self, source: Source, like: Dataset | Model, unlabeled_value: str | None
    ) -> tuple[np.ndarray, np.ndarray]:
        truth = labels_from_source(
            source, like.schema, like.classes, unlabeled_value=unlabeled_value
        )
        if not (truth >= 0).any():
            raise FewLabelError(
                f"No row of {source.path} is labeled with a class of the model. "
                "Give a test file whose labels are spelled as in training."
            )
        labeled = np.flatnonzero(truth != UNLABELED)
        return labeled, truth[labeled]

    def check_answers(self, run: "Run", source: Source, answers: Sequence[Answers]) -> None:
        options = run.options
        classes = [*map(str, run.dataset.classes), *(options.config.classes or ())]
        merged_labels(source, options.label, answers, options.unlabeled_value, classes)

    def fit(self, dataset: Dataset, context: FitContext) -> FitResult:
        processes.require_same(
            lambda: context.digest(row_fingerprints(dataset.inputs), dataset.labels)
        )
        return fit_classifier(dataset, context)

    def evaluate(
        self,
        run: "Run",
        inputs: Inputs,
        truth: np.ndarray,
        notes: list[str],
        precision: float | None,
    ) -> None:
        model, compared = run.model, run.replaced or run.baseline
        predictions, read, truth, remarks = _on_test(model, inputs, truth)
        other = compared.predict(inputs).take(read) if compared else predictions
        evidence, marks = Evidence(run), row_fingerprints(inputs)[read]
        evidence.apply(
            evidence.add_test(marks, truth, predictions, other, notes + remarks, precision)
        )

    def figures(
        self, model: Model, inputs: Inputs, truth: np.ndarray
    ) -> tuple[dict[str, str], list[str]]:
        predictions, _, truth, notes = _on_test(model, inputs, truth)
        own, classes = predictions.indices, len(model.classes)
        found = assess_on_test(truth, own, None, classes, [], model.objective)
        estimates = {"Accuracy": found.accuracy, "F1": found.f1}
        if model.threshold and (sure := model.threshold.accepts(own, predictions.confidence)).any():
            accepted = assess_on_test(truth[sure], own[sure], None, classes, [])
            estimates[f"Right among {counted(int(sure.sum()), 'accepted row')}"] = accepted.accuracy
        return {name: with_interval(each, 100, "%") for name, each in estimates.items()}, notes

    def own_columns(self, dataset: Dataset) -> Added:
        return {"given": pa.array(dataset.labels != UNLABELED)}

    def evidence(self, run: "Run") -> Evidence:
        return Evidence(run)

    def columns(self, model: Model, predictions: Predictions, scores: bool = False) -> Added:
        return model.columns(predictions, scores)

    def with_given(self, predictions: Predictions, dataset: Dataset) -> Predictions:
        return predictions.keeping(dataset)

    def report(
        self, result: FitResult, dataset: Dataset, context: FitContext, name: str | None
    ) -> Report:
        return build_report(result, dataset, context.config, name)

    def record(self, dataset: Dataset, model: Model) -> RowRecord:
        fingerprints = row_fingerprints(dataset.inputs)
        return RowRecord(fingerprints, dataset.labels, dataset.foreign, dataset.picked)

    def restore(self, inputs: Inputs, record: RowRecord, model: Model) -> Dataset:
        return Dataset(
            inputs, record.labels, model.classes, picked=record.picked, foreign=record.foreign
        )

    def added_labels(self, run: "Run") -> list[Answers]:
        dataset = run.dataset
        added = np.setdiff1d(dataset.labeled, run.options.own_labels(run.source))
        first = {row: cell_text(dataset.classes[dataset.labels[row]]) for row in added.tolist()}
        picked = {row: first.pop(row) for row in dataset.picked}
        picked |= dict.fromkeys(dataset.foreign, NONE_OF_THESE)
        # A fit takes the first answers for a random sample, and later ones for a model's picks.
        rounds = {"the first round": first, "earlier rounds": picked}
        return [Answers(name, labels) for name, labels in rounds.items() if labels]

    def suggest(
        self,
        run: "Run",
        inputs: Inputs,
        candidates: np.ndarray,
        size: int,
        seed: int,
        of_class: str | None,
    ) -> np.ndarray:
        model, dataset = run.model, run.dataset
        wanted = None if of_class is None else class_finder(model.classes)(of_class)
        if wanted is not None and wanted < 0:
            raise FewLabelError(
                f"The model has no class {quoted(of_class)}. Name one of {listed(model.classes)}."
            )
        if inputs is dataset.inputs:
            found = run.predictions.take(candidates)
        else:
            found = model.predict(inputs.take(candidates))
        candidates, found = candidates[found.readable], found.take(np.flatnonzero(found.readable))
        if len(candidates) == 0:
            return candidates
        vectors = model.vectors(FeatureStore(model.encoders, inputs), candidates)
        if wanted is not None:
            return candidates[likeliest_rows(vectors, found.probabilities[:, wanted], size)]
        known = dataset.labeled[run.predictions.readable[dataset.labeled]]
        store = FeatureStore(model.encoders, dataset.inputs)
        labeled = model.vectors(store, known) if len(known) else vectors[:0]
        counts = dataset.counts(dataset.labeled)
        return candidates[next_rows(vectors, found, counts, size, seed, labeled)]

    def audit_truth(self, run: "Run", answers: Answers) -> tuple[dict[int, int], list[str]]:
        classes, rest = run.model.classes, run.model.objective.rest
        known = {spelling_key(cell_text(name)): index for index, name in enumerate(classes)}
        skips = {"", spelling_key(run.options.unlabeled_value or ""), *MARKERS - {"none", *known}}
        keys = {row: meaning_of(text, known) for row, text in answers.labels.items()}
        if not (given := set(keys.values()) - skips):
            raise FewLabelError(f"{answers.name} has no labels yet. Fill them in, and save it.")
        notes = []
        if rest is None and (strange := sorted(given - {*known, NONE_OF_THESE})):
            if given.isdisjoint(known):
                raise FewLabelError(
                    f"No label in {answers.name} is a class of the model: {listed(classes)}."
                )
            notes = [
                f"Counted as wrong for both models, since they are no class: {listed(strange)}."
            ]
        known |= dict.fromkeys(skips, UNLABELED)
        other = UNKNOWN_CLASS if rest is None else rest
        return {row: known.get(key, other) for row, key in keys.items()}, notes

    def switch_model(self, run: "Run", model: Model) -> None:
        inputs, report = run.dataset.inputs, run.report
        notes = [note for note in report["notes"] if not note.startswith(_IS_A_STUDENT)]
        if run.replaced and model.keeps_rows:
            model, agreement = distilled(model, inputs, report["seed"])
            notes.append(f"{_IS_A_STUDENT} They agree on {agreement:.1%} of the rows.")
        run.model, run.predictions = model, model.predict(inputs)
        shares = np.array([each["share"] for each in report["classes"]], dtype=float)
        facts = prediction_facts(model, run.predictions, run.dataset, shares, report["seed"])
        facts |= {"uses_baseline": run.replaced is not None, "notes": notes}
        run.report = Report(report.facts | facts)

    def export(self, model: Model, out: Path, inputs: Inputs | None) -> str:
        from fewlabel.export.folder import agreement, export_model, student_note

        share = export_model(model, out, inputs)
        note = "" if share is None else student_note(share) + " "
        if inputs is None:
            return f"{note}It was not tried, since the rows of the fit are not at hand."
        same, read = agreement(model, out, inputs)
        return f"{note}It agrees with `predict` on {same:,} of {counted(read, 'row')} of the fit."

    def robustness(self, models: list[Model], names: list[str], most_rows: int | None) -> Any:
        from fewlabel.robustness.measuring import RobustnessTest  # imports torch

        return RobustnessTest(models, names, most_rows)


def readable_predictions(model: Model, inputs: Inputs) -> tuple[Predictions, np.ndarray, list[str]]:
    """The predictions for the readable test rows, a mask of those, and notes on the others."""
    predictions = model.predict(inputs)
    if not (read := predictions.readable).any():
        raise FewLabelError("No test picture could be read. Check that the files exist.")
    return predictions.take(read), read, predictions.notes(inputs)


def _on_test(
    model: Model, inputs: Inputs, truth: np.ndarray
) -> tuple[Predictions, np.ndarray, np.ndarray, list[str]]:
    """The predictions for the readable test rows, a mask of those, their classes, and notes."""
    predictions, read, notes = readable_predictions(model, inputs)
    truth = truth[read]
    if model.objective.rest is not None:
        truth[truth == UNKNOWN_CLASS] = model.objective.rest
    if unknown := int((truth == UNKNOWN_CLASS).sum()):
        notes.append(
            f"Counted as wrong: {counted(unknown, 'test row')} of a class that had no label."
        )
    return predictions, read, truth, notes
