"""A fit, and the loop that follows it: suggest, add labels, refit, audit, evaluate, predict."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import (
    UNLABELED,
    Dataset,
    Inputs,
    Schema,
    Source,
    inputs_from_source,
    row_fingerprints,
)
from fewlabel.data.io.source import read_utf8_source
from fewlabel.data.io.writing import Added
from fewlabel.data.labels.answers import Answers
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.time_budget import TimeBudget
from fewlabel.model.saving import alone
from fewlabel.report import Report
from fewlabel.workflow.audit_state import AuditState
from fewlabel.workflow.batches import Batch, LabeledRows, combined
from fewlabel.workflow.first_rows import distinct_sample, typical_rows
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.record import RowRecord
from fewlabel.workflow.tasks import TASKS, Task
from fewlabel.workflow.test_set import TestSet

QUICK_NOTE = "This was a quick fit. A full one may be more accurate."


@dataclass(eq=False)
class Run:
    """A fitted model with its rows, labels, report and audit, in memory.

    Make one with `Run.fit`, or with `Run.start` while there are no labels to fit on. `RunFolder`
    saves and opens it. Rows are named by their position in `source`.

    Attributes
    ----------
    options : FitOptions
        What the fit was asked to do.
    settings : dict
        The checked settings in plain form, which are saved with the model.
    model : the task's model or None
        What predicts. A run from `Run.start` has none, and no report, until `refit`.
    baseline : the task's model or None
        What the same labels give without the unlabeled rows.
    replaced : the task's model or None
        The fitted model, if it lost an audit. `model` then is the baseline, or its student.
    report : Report
        The verdict and its facts, from the latest evidence.
    record : RowRecord
        The fingerprints of the rows, and the labels that the fit had.
    load_source : callable
        Gives the rows as the user gave them. It is called only once they are needed, so an opened
        run can evaluate and predict without its data.
    audit_state : AuditState or None
        The rows on which the model was checked, by audits and test files.
    batches : list of Batch
        All labels that were added, whether they were fitted on or still wait for `refit`.
    """

    options: FitOptions
    settings: dict[str, Any]
    model: Any
    baseline: Any
    replaced: Any
    report: Any
    record: RowRecord
    load_source: Callable[[], Source]
    audit_state: AuditState | None = None
    batches: list[Batch] = field(default_factory=list)
    _classes: dict[Any, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def start(
        cls, options: FitOptions, source: Source | None = None, batches: Sequence[Batch] = ()
    ) -> "Run":
        """Read the rows and fit nothing. Such a run can `suggest`, `add_labels` and `refit`."""
        settings = options.config.plain()
        rows = options.read_source() if source is None else source
        options = options.for_labels(rows)
        inputs, notes = options.understand(rows)
        record = RowRecord(row_fingerprints(inputs), np.full(len(inputs), UNLABELED))
        run = cls(options, settings, None, None, None, None, record, lambda: rows)
        run.dataset = Dataset(inputs, record.labels, np.empty(0, object), notes=notes + rows.notes)
        run.batches = list(batches)
        return run

    @classmethod
    def fit(
        cls,
        options: FitOptions,
        source: Source | None = None,
        answers: Sequence[Answers | Source | Path] = (),
        *,
        earlier: Sequence[Batch] = (),
        started: float | None = None,
        checkpoints: Path | None = None,
        resume: bool = False,
        quick: bool = False,
    ) -> "Run":
        """Fit a model, predict every row, and score any test rows.

        Parameters
        ----------
        options : FitOptions
        source : Source, optional
            The rows. By default, those that `options` names are read.
        answers : sequence of Answers, filled-in rows or their paths
            Labels to add to those of `source`, oldest first.
        earlier : sequence of Batch
            The labels that were added before. `answers` correct them.
        started : float, optional
            The `time.monotonic` at which a time limit began to run. By default, now.
        checkpoints : Path, optional
            A folder in which a trained method keeps its progress.
        resume : bool
            Go on from those checkpoints.
        quick : bool
            Fit with `FitConfig.quickened`. The run keeps its `options` for later fits.
        """
        budget, reading = TimeBudget(options.config.time_limit, started), time.monotonic()
        rows = options.read_source() if source is None else source
        options = options.for_labels(rows)
        inputs = options.understand(rows)[0] if answers else None
        given = (read_utf8_source(each) if isinstance(each, Path) else each for each in answers)
        batches = combined(earlier, [Batch.of(each, rows, inputs) for each in given if inputs])
        labeled = LabeledRows(rows, options.label, batches, inputs)
        progress.notice(*labeled.notes)
        rows, options = labeled.source, replace(options, add_labels=None)
        options = options.for_labels(rows, labeled.answers)
        config, task = options.config.quickened() if quick else options.config, TASKS[options.task]
        dataset, test = task.read(rows, options, labeled.answers), None
        if test_source := options.read_test(dataset.schema.label):
            test = TestSet.read(task, test_source, dataset, options.unlabeled_value)
        budget.reserve(time.monotonic() - reading)  # Writing takes about as long.
        test_rows = len(test.inputs) if test else 0
        context = FitContext(config, budget, rows, checkpoints, resume, test_rows)
        if quick:
            context.notes.append(QUICK_NOTE)
        result, report = task.fit_and_report(dataset, context, rows.name)
        models = alone(result.model), result.model.baseline_model, None
        record = task.record(dataset, result.model)
        run = cls(options, config.plain(), *models, report, record, lambda: rows)
        run.source, run.dataset, run.predictions = rows, dataset, result.predictions
        run.batches = [batch.remembered() for batch in batches]
        if test and not processes.is_helper():
            run._score(test)
        return run

    @property
    def task(self) -> Task:
        """What the model predicts."""
        return TASKS[self.fitted_model.task]

    @property
    def how_to_answer(self) -> str:
        """Ends the sentence "Label each row with ...", also before the first fit."""
        return (TASKS[self.options.task] if self.model is None else self.task).how_to_answer

    @property
    def fitted_model(self) -> Any:
        """The model, or else an error that says how to get one."""
        if self.model is None:
            raise FewLabelError(
                "This run has no model yet. Label the rows that `suggest` picks, add them as "
                "labels, and fit again: `fit --add-labels`, or `add_labels` and `refit` in Python."
            )
        return self.model

    @property
    def schema(self) -> Schema:
        """How rows are read."""
        return (self.model or self.dataset).schema

    @cached_property
    def source(self) -> Source:
        """The rows as the user gave them."""
        return self.load_source()

    @cached_property
    def dataset(self) -> Any:
        """The parsed rows, with the labels that the fit had."""
        inputs = inputs_from_source(self.source, self.model.schema)
        return self.task.restore(inputs, self.record, self.model)

    @cached_property
    def predictions(self) -> Any:
        """What the model says of every row."""
        return self.fitted_model.predict(self.dataset.inputs)

    def columns(self) -> Added:
        """Return the output columns for the run's own rows. A labeled row keeps its label."""
        columns = self.task.columns(
            self.model, self.task.with_given(self.predictions, self.dataset)
        )
        return {**columns, **self.task.own_columns(self.dataset)}

    def predict(self, source: Source, scores: bool = False) -> Added:
        """Return the output columns for new rows. `scores` adds each class's probability."""
        predictions = self.fitted_model.predict(inputs_from_source(source, self.schema))
        return self.task.columns(self.model, predictions, scores)

    def suggest(
        self, size: int, seed: int = 0, of_class: str | None = None, among: Inputs | None = None
    ) -> np.ndarray:
        """Return up to `size` rows whose labels would improve the model most (active learning).

        None of them has a label or an audit's answer, or is a copy of a row that has.

        Parameters
        ----------
        size, seed : int
        of_class : str, optional
            Pick the rows that are likeliest to be of this class instead.
        among : Inputs, optional
            Other rows to pick from than the run's own. The result then are positions in these.
        """
        inputs = among or self.dataset.inputs
        fingerprints = row_fingerprints(among) if among else self.record.fingerprints
        free = np.flatnonzero(~np.isin(fingerprints, self._answered()))
        if len(candidates := distinct_sample(free, fingerprints, seed)) == 0:
            return candidates
        if self.model is None and of_class is None:
            return typical_rows(inputs, candidates, self.options.config.encoders, size, seed)
        return self.task.suggest(self, inputs, candidates, size, seed, of_class)

    def add_labels(self, given: Answers | Source) -> None:
        """Keep answers or filled-in rows for `refit`. They correct labels added earlier."""
        inputs, options = self.dataset.inputs, self.options
        batch = Batch.of(given, self.source, inputs)
        if not batch.answers.yields:  # Refuse now what would stop every refit.
            found = LabeledRows(self.source, options.label, [batch], inputs)
            options = options.for_labels(found.source, found.answers)
            TASKS[options.task].check_answers(self, found.source, found.answers)
        self.batches = combined(self.batches, [batch])

    def refit(self, options: FitOptions | None = None) -> None:
        """Fit again with all labels added so far. The new model starts without an audit."""
        refitted = Run.fit(options or self.options, self.source, earlier=self.batches)
        if self.model:
            state = self.audit_state if self._predicts_like(refitted) else None
            refitted.succeed(self.report, state)
        vars(self).update(vars(refitted))

    def succeed(self, report: Report, state: AuditState | None) -> None:
        """Take the place of an earlier fit, whose `report` this is.

        `state` holds its checked rows if it gave the very same model. Otherwise they are no
        evidence on this one, and the report says that their threshold is withdrawn.
        """
        if state:
            if own := self.audit_state:
                state.tests, state.test_notes = state.tests | own.tests, own.test_notes
            self.audit_state = state
            self.task.evidence(self).apply()
        elif threshold := report.facts.get("threshold"):
            note = (
                f"The threshold for {100 * threshold['precision']:g}% precision is withdrawn, "
                "since the model has changed. Set a new one with an audit or a test file."
            )
            self.report = Report(self.report.facts | {"notes": [*self.report["notes"], note]})

    def audit(
        self, size: int | None = None, seed: int | None = None, *, precision: float | None = None
    ) -> np.ndarray:
        """Draw random rows to check the model on, and return them.

        Until they are answered, the same rows are drawn again.

        Parameters
        ----------
        size : int, optional
            The most rows to draw. By default 50, or what suits the `precision`.
        seed : int, optional
            Sets a model's first draw.
        precision : float, optional
            Draw for a threshold at which accepted rows are this precise, not for the verdict.
        """
        return self.task.evidence(self).draw(size, precision, seed)

    def add_answers(self, answers: Answers) -> None:
        """Rewrite the report, and set any threshold, from the labels of rows that `audit` drew."""
        rows = np.array(list(answers.labels), dtype=int)
        if trained := int((self.record.labels[rows] != UNLABELED).sum()):
            raise FewLabelError(
                f"The model was trained on {counted(trained, 'row')} of {answers.name}, so they "
                "are no evidence on it. Draw a new audit with --out."
            )
        if self.audit_state is None or not np.isin(rows, self.audit_state.drawn()).all():
            raise FewLabelError(
                f"{answers.name} was not drawn by an audit of the run's present model, so it is no "
                "fair sample. Draw a new audit with --out. These labels can still go to "
                "`fit --add-labels`."
            )
        truth, notes = self.task.audit_truth(self, answers)
        progress.notice(*answers.notes)
        self.audit_state.record(truth)
        self.task.evidence(self).apply(notes)

    def is_audit_settled(self, answers: Answers) -> bool:
        """Whether no label for the rest of an audit could change its verdict or its threshold.

        `answers` are the labels so far, at least one. They are not added.
        """
        return self.task.evidence(self).is_settled(self.task.audit_truth(self, answers)[0])

    def evaluate(
        self,
        source: Source,
        unlabeled_value: str | None = None,
        robustness: Any = None,
        *,
        precision: float | None = None,
    ) -> None:
        """Add a test set to the evidence on the model, and rewrite the report.

        Parameters
        ----------
        source : Source
            Labeled rows that were not trained on.
        unlabeled_value : str, optional
            A label that means no label.
        robustness : optional
            From `Run.robustness`, to measure the models under attacks and corruptions too.
        precision : float, optional
            Also set a threshold at which accepted rows are this precise.
        """
        test = TestSet.read(self.task, source, self.model, unlabeled_value)
        self._score(test, precision)
        # Only the figures of published benchmarks hold for another test set.
        earlier = self.report.facts.pop("robustness", {})
        names = earlier.pop("models", None)
        if kept := {
            key: part for key, part in earlier.items() if part and part.get("is_published")
        }:
            self.add_robustness(kept, names)
        if robustness:
            self.add_robustness(robustness.on_test(test.inputs, test.truth), robustness.names)

    def robustness(self, most_rows: int | None = None) -> Any:
        """Return what measures the model and its baseline under attacks and corruptions."""
        models, names = self._contenders(), [self.report["method"], self.report["baseline"]]
        return self.task.robustness(models, names[: len(models)], most_rows)

    def add_robustness(self, figures: dict[str, Any], names: list[str]) -> None:
        """Add robustness figures of the models with these `names` to the report."""
        figures = self.report.facts.get("robustness", {}) | figures | {"models": names}
        self.report = Report(self.report.facts | {"robustness": figures})

    def export(self, folder: Path) -> str:
        """Write the model as ONNX. Return a sentence on how well that agrees with the model."""
        try:
            inputs = self.dataset.inputs
        except FewLabelError:  # The data is gone.
            inputs = None
        return self.task.export(self.model, folder, inputs)

    def _contenders(self) -> list[Any]:
        """The model that learned from the unlabeled rows, then any that did not."""
        if self.replaced:
            return [self.replaced, self.model]
        return [self.model, self.baseline] if self.baseline else [self.model]

    def untrained(self) -> np.ndarray:
        """Return the readable rows whose label the model has never seen, not even on a copy."""
        is_readable = self.predictions.readable
        return np.flatnonzero(is_readable & ~self.record.was_labeled(self.record.fingerprints))

    def classes_by(self, model: Any) -> np.ndarray:
        """Return the class that one of the run's models predicts for every row."""
        if model is self.model:
            return self.predictions.indices
        if model not in self._classes:
            self._classes[model] = model.predict(self.dataset.inputs).indices
        return self._classes[model]

    def _answered(self) -> np.ndarray:
        """The fingerprints of all rows that a person has labeled, in any way."""
        record = self.record
        rows = np.flatnonzero(record.labels != UNLABELED).tolist() + record.foreign
        rows += self.audit_state.answers if self.audit_state else ()
        if self.model is None:
            rows += self.options.own_labels(self.source).tolist()
        added = [
            fingerprint
            for batch in self.batches
            if batch.schema == self.schema
            for fingerprint in batch.labeled()
        ]
        return np.r_[record.fingerprints[rows], np.array(added, np.uint64)]

    def _predicts_like(self, other: "Run") -> bool:
        return np.array_equal(self.record.labels, other.record.labels) and np.array_equal(
            self.predictions.probabilities, other.predictions.probabilities, equal_nan=True
        )

    def _score(self, test: TestSet, precision: float | None = None) -> None:
        notes = test.notes + self.record.overlap_notes(test.inputs)
        self.task.evaluate(self, test.inputs, test.truth, notes, precision)
