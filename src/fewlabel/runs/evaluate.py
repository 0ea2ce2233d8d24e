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
from fewlabel.data.pairs import targets_from_source
from fewlabel.data.wording import counted
from fewlabel.estimators.model import Model
from fewlabel.estimators.saving import load_model
from fewlabel.estimators.writing_model import WritingModel
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.overlap import Overlap
from fewlabel.evaluation.verdict import assess_on_test
from fewlabel.report import Report


@dataclass(frozen=True)
class TestSet:
    inputs: Inputs
    truth: np.ndarray
    notes: list[str]

    @classmethod
    def read(
        cls, path: Path, schema: Schema, classes: np.ndarray | None, unlabeled_value: str | None
    ) -> "TestSet":
        """Without `classes`, the labels are target texts."""
        source = read_source(path)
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

    def assess(self, model: Model | WritingModel) -> Assessment | Overlap:
        notes, fingerprints = list(self.notes), row_fingerprints(self.inputs)
        if seen := int(np.isin(fingerprints, model.labeled_fingerprints).sum()):
            notes.append(
                f"The labeled training rows include {seen:,} of the test rows, "
                "which flatters the accuracy."
            )
        if isinstance(model, WritingModel):
            return model.assess(self.inputs, self.truth, fingerprints, "test", notes)
        predictions = model.predict(self.inputs)
        read = predictions.readable
        if not read.any():
            raise FewLabelError("No test picture could be read. Check that the files exist.")
        notes += predictions.notes(self.inputs)
        if unknown := int((self.truth[read] == UNKNOWN_CLASS).sum()):
            notes.append(
                f"Counted as wrong: {counted(unknown, 'test row')} of a class that had no label."
            )
        rival = model.rival.predict(self.inputs).indices[read] if model.rival else None
        assessment = assess_on_test(
            self.truth[read], predictions.indices[read], rival, len(model.classes), notes
        )
        return assessment.reversed() if model.replaced else assessment


def evaluate_run(run: Path, test: Path, unlabeled_value: str | None = None) -> Report:
    """Rewrite the run's report with the figures from a test file."""
    model, _ = load_model(run)
    report = Report.read(run)
    rows = TestSet.read(test, model.schema, getattr(model, "classes", None), unlabeled_value)
    report = report.reassessed(rows.assess(model))
    report.write(run)
    return report
