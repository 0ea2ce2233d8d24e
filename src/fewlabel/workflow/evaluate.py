"""Scores a model and its baseline on a labeled file."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewlabel.core import progress
from fewlabel.core.atomic import exclusive
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import (
    UNKNOWN_CLASS,
    UNLABELED,
    Inputs,
    Schema,
    Source,
    inputs_from_source,
    labels_from_source,
    row_fingerprints,
)
from fewlabel.data.io.source import read_test_source
from fewlabel.data.pairs import targets_from_source
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.text_metrics import TextMetrics
from fewlabel.evaluation.verdict import assess_on_test
from fewlabel.model.model import Model
from fewlabel.model.saving import load_model
from fewlabel.model.seq2seq import Seq2SeqModel
from fewlabel.report import Report
from fewlabel.workflow.opened import fingerprints_of

if TYPE_CHECKING:
    from fewlabel.robustness.measuring import Contest


@dataclass(frozen=True)
class TestSet:
    inputs: Inputs
    truth: np.ndarray
    notes: list[str]

    @classmethod
    def of(
        cls, source: Source, schema: Schema, classes: np.ndarray | None, unlabeled_value: str | None
    ) -> "TestSet":
        """Without `classes`, the labels are target texts."""
        path = source.path
        if classes is None:
            truth = targets_from_source(source, schema.label, unlabeled_value)
            if len(labeled := np.flatnonzero(truth != "")) == 0:
                raise FewLabelError(f"No row of {path} has a target text. Fill in some.")
        else:
            truth = labels_from_source(source, schema, classes, unlabeled_value=unlabeled_value)
            if not (truth >= 0).any():
                raise FewLabelError(
                    f"No row of {path} is labeled with a class of the model. "
                    "Give a test file whose labels are spelled as in training."
                )
            labeled = np.flatnonzero(truth != UNLABELED)
        progress.notice(*source.notes)
        blank = len(truth) - len(labeled)
        notes = [f"Left out {counted(blank, 'test row')} with no label."] if blank else []
        return cls(inputs_from_source(source, schema).take(labeled), truth[labeled], notes)

    def assess(self, model: Model | Seq2SeqModel, trained: np.ndarray) -> Assessment | TextMetrics:
        """`trained` are the fingerprints of all rows of the fit."""
        notes, fingerprints = list(self.notes), row_fingerprints(self.inputs)
        if seen := int(np.isin(fingerprints, model.labeled_fingerprints).sum()):
            notes.append(
                f"The labeled training rows include {seen:,} of the test rows, "
                "which flatters the accuracy."
            )
        unlabeled = np.setdiff1d(trained, model.labeled_fingerprints)
        if seen := int(np.isin(fingerprints, unlabeled).sum()):
            notes.append(
                f"The unlabeled training rows include {seen:,} of the test rows. The model saw no "
                "label for them, but may do a little better on them than on new rows."
            )
        if isinstance(model, Seq2SeqModel):
            return model.assess(self.inputs, self.truth, fingerprints, "test", notes)
        if (rest := model.objective.rest) is not None:
            self.truth[self.truth == UNKNOWN_CLASS] = rest
        predictions = model.predict(self.inputs)
        read = predictions.readable
        if self.inputs.empty.all():
            raise FewLabelError("Every labeled test text is empty. Check the column of texts.")
        if not read.any():
            raise FewLabelError("No test picture could be read. Check that the files exist.")
        notes += predictions.notes(self.inputs)
        if unknown := int((self.truth[read] == UNKNOWN_CLASS).sum()):
            notes.append(
                f"Counted as wrong: {counted(unknown, 'test row')} of a class that had no label."
            )
        rival = model.rival.predict(self.inputs).indices[read] if model.rival else None
        assessment = assess_on_test(
            self.truth[read],
            predictions.indices[read],
            rival,
            len(model.classes),
            notes,
            model.objective,
            predictions.probabilities[read],
        )
        return assessment.reversed() if model.replaced else assessment


def evaluate_run(
    run: Path,
    test: Path,
    unlabeled_value: str | None = None,
    robustness: bool = False,
    most_rows: int | None = None,
    encoding: str | None = None,
) -> Report:
    """Rewrite the run's report with the figures from a test file."""
    with exclusive(run) if run.exists() else nullcontext():  # A refit must not come between.
        return _evaluated(run, test, unlabeled_value, robustness, most_rows, encoding)


def _evaluated(
    run: Path,
    test: Path,
    unlabeled_value: str | None,
    robustness: bool,
    most_rows: int | None,
    encoding: str | None,
) -> Report:
    model, _ = load_model(run)
    report = Report.read(run)
    contest = _contest(model, report, most_rows) if robustness else None
    found = contest.on_published(test) if contest else {}
    earlier = report.facts.get("robustness", {})
    if not found:
        # Only figures from published folders still hold after another test.
        parts = {key: part for key, part in earlier.items() if key != "models"}
        earlier = {key: part for key, part in parts.items() if part and part.get("is_published")}
        source = read_test_source(test, model.schema.label, encoding)
        rows = TestSet.of(source, model.schema, getattr(model, "classes", None), unlabeled_value)
        report = report.reassessed(rows.assess(model, fingerprints_of(run)))
        found = contest.on_test(rows.inputs, rows.truth) if contest else {}
    names = contest.names if contest else report.facts.get("robustness", {}).get("models")
    report.facts.pop("robustness", None)
    if earlier or found:
        report.facts["robustness"] = earlier | found | {"models": names}
    report.write(run)
    return report


def _contest(model: Model | Seq2SeqModel, report: Report, most_rows: int | None) -> "Contest":
    if isinstance(model, Seq2SeqModel):
        raise FewLabelError("This run writes texts, and --robustness is for classifiers.")
    from fewlabel.robustness.measuring import Contest  # imports torch

    models = (
        [model] if model.rival is None else [model, model.rival][:: -1 if model.replaced else 1]
    )
    return Contest(models, [report["method"], report["baseline"]][: len(models)], most_rows)
