"""Scores a model and its baseline on a labeled file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import (
    UNKNOWN_CLASS,
    UNLABELED,
    Inputs,
    Schema,
    inputs_from_source,
    labels_from_source,
    read_source,
    row_fingerprints,
)
from fewlabel.data.wording import counted
from fewlabel.estimators.model import Model
from fewlabel.estimators.saving import load_model
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.verdict import assess_on_test
from fewlabel.report import Report


@dataclass(frozen=True)
class TestSet:
    inputs: Inputs
    truth: np.ndarray
    notes: list[str]

    @classmethod
    def read(
        cls, path: Path, schema: Schema, classes: np.ndarray, unlabeled_value: str | None
    ) -> "TestSet":
        source = read_source(path)
        truth = labels_from_source(source, schema, classes, unlabeled_value=unlabeled_value)
        if not (truth >= 0).any():
            raise FewLabelError(
                f"No row of {path} is labeled with a class of the model. "
                "Give a test file whose labels are spelled as in training."
            )
        progress.notice(*source.notes)
        labeled = np.flatnonzero(truth != UNLABELED)
        blank = len(truth) - len(labeled)
        notes = [f"Left out {counted(blank, 'test row')} with no label."] if blank else []
        return cls(inputs_from_source(source, schema).take(labeled), truth[labeled], notes)

    def assess(self, model: Model) -> Assessment:
        predictions = model.predict(self.inputs)
        read = predictions.readable
        if not read.any():
            raise FewLabelError("No test picture could be read. Check that the files exist.")
        notes = self.notes + predictions.notes(self.inputs)
        if unknown := int((self.truth[read] == UNKNOWN_CLASS).sum()):
            notes.append(
                f"Counted as wrong: {counted(unknown, 'test row')} of a class that had no label."
            )
        if seen := int(np.isin(row_fingerprints(self.inputs), model.labeled_fingerprints).sum()):
            notes.append(
                f"The labeled training rows include {seen:,} of the test rows, "
                "which flatters the accuracy."
            )
        baseline = model.baseline.predict(self.inputs).indices[read] if model.baseline else None
        return assess_on_test(
            self.truth[read], predictions.indices[read], baseline, len(model.classes), notes
        )


def evaluate_run(run: Path, test: Path, unlabeled_value: str | None = None) -> Report:
    """Rewrite the run's report with the figures from a test file."""
    model, _ = load_model(run)
    report = Report.read(run)
    rows = TestSet.read(test, model.schema, model.classes, unlabeled_value)
    report = report.reassessed(rows.assess(model))
    report.write(run)
    return report
