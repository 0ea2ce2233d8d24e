"""The task of giving each row any number of labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed
from fewlabel.data import UNLABELED, Dataset, Inputs, Source, row_fingerprints
from fewlabel.data.dataset import MultiLabelDataset
from fewlabel.data.from_files import multilabel_from_source, sets_from_source
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.multilabel.added import merged_sets
from fewlabel.data.labels.multilabel.forms import set_codes, set_masks
from fewlabel.evaluation import label_sets
from fewlabel.evaluation.assessment import Assessment
from fewlabel.model.model import Model
from fewlabel.workflow.evidence import Decisions, Evidence
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.record import RowRecord
from fewlabel.workflow.tasks.base import with_interval
from fewlabel.workflow.tasks.classification import Classification, readable_predictions

if TYPE_CHECKING:
    from fewlabel.workflow.run import Run


class SetEvidence(Evidence):
    """`Evidence` in which a row's class is its whole set of labels, as one of `set_codes`."""

    code_type = object
    assess_scores = staticmethod(label_sets.assess_scores)
    assess_gain = staticmethod(label_sets.assess_gain)

    def _assess_tests(self) -> Assessment:
        rows = self.tests
        own, other = (set_masks(codes, self.classes) for codes in (rows.own, rows.baseline))
        truth = set_masks(rows.truth, self.classes + 1)
        return label_sets.assess_sets("test", truth, own, other if self.run.baseline else None)


class MultiLabel(Classification):
    """Multi-label classification. See `Task` for the methods.

    Test targets have a column for each label, and one more for any label that the model lacks.
    """

    does = "gives each row any number of labels"
    class_noun = "label"
    how_to_answer = "all its labels, joined as in the data or by ';', or with 'none'"

    def read(self, source: Source, options: FitOptions, answers: Sequence[Answers]) -> Dataset:
        if options.shares or options.positive or options.metric == "accuracy":
            raise FewLabelError(
                "With several labels a row, each label's threshold aims at F1. Leave out --shares, "
                "--positive and --metric."
            )
        reader, columns = options.set_reader(), options.columns(source)
        return multilabel_from_source(source, reader, options.config.classes, answers, columns)

    def read_test(
        self, source: Source, like: Dataset | Model, unlabeled_value: str | None
    ) -> tuple[np.ndarray, np.ndarray]:
        return sets_from_source(source, like.schema, like.classes, unlabeled_value)

    def check_answers(self, run: "Run", source: Source, answers: Sequence[Answers]) -> None:
        reader = run.options.set_reader()
        merged_sets(reader, reader.rows(source.sheets[0]), answers)

    def evaluate(
        self,
        run: "Run",
        inputs: Inputs,
        truth: np.ndarray,
        notes: list[str],
        precision: float | None,
    ) -> None:
        predictions, read, remarks = readable_predictions(run.model, inputs)
        compared, truth = run.replaced or run.baseline, truth[read]
        other = compared.predict(inputs).take(read) if compared else predictions
        # A label that is blank counts for nothing, and its row cannot vouch for a threshold.
        known = ~np.isnan(truth[:, :-1])
        own, baseline = (
            Decisions(set_codes(each.chosen & known), each.confidence * known.all(axis=1))
            for each in (predictions, other)
        )
        evidence, marks = SetEvidence(run), row_fingerprints(inputs)[read]
        notes = notes + remarks + _on_other_labels(truth)
        evidence.apply(
            evidence.add_test(marks, set_codes(truth == 1), own, baseline, notes, precision)
        )

    def figures(
        self, model: Model, inputs: Inputs, truth: np.ndarray
    ) -> tuple[dict[str, str], list[str]]:
        predictions, read, notes = readable_predictions(model, inputs)
        found = label_sets.assess_sets("test", truth[read], predictions.chosen, None)
        figures = {"Micro-F1": found.f1, "Macro-F1": found.macro_f1, "Exact match": found.accuracy}
        texts = {name: with_interval(each, 100, "%") for name, each in figures.items()}
        return texts, notes + _on_other_labels(truth[read])

    def evidence(self, run: "Run") -> Evidence:
        return SetEvidence(run)

    def record(self, dataset: Dataset, model: Model) -> RowRecord:
        first = dataset.labeled[np.unique(dataset.labels[dataset.labeled], return_index=True)[1]]
        return replace(super().record(dataset, model), sets=dataset.targets(first))

    def restore(self, inputs: Inputs, record: RowRecord, model: Model) -> Dataset:
        assert record.sets is not None
        return MultiLabelDataset(
            inputs, record.labels, model.classes, picked=record.picked, sets=record.sets
        )

    def audit_truth(self, run: "Run", answers: Answers) -> tuple[dict[int, int], list[str]]:
        reader = replace(run.options.set_reader(), known=run.model.class_values)
        rows = reader.answered(answers)
        truth, others = reader.truth(rows)
        if others and not truth[:, :-1].any():
            raise FewLabelError(
                f"No label in {answers.name} is one of the model's: {listed(run.model.classes)}."
            )
        notes = [f"Counted as missed, since the model has no such label: {listed(others)}."]
        codes = dict(zip(rows, set_codes(truth == 1), strict=True))
        return dict.fromkeys(answers.labels, UNLABELED) | codes, notes if others else []

    def robustness(self, models: list[Model], names: list[str], most_rows: int | None) -> Any:
        raise FewLabelError(f"This run {self.does}, and --robustness is for one class a row.")


def _on_other_labels(truth: np.ndarray) -> list[str]:
    if not (rows := int((truth[:, -1] == 1).sum())):
        return []
    return [
        f"Counted as missed, except in macro-F1: labels that the model lacks, in "
        f"{counted(rows, 'test row')}."
    ]
