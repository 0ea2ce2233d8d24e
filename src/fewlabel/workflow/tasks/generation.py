"""The task of writing a text for each row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import UNLABELED, Inputs, Source, row_fingerprints
from fewlabel.data.io.writing import Added
from fewlabel.data.labels.answers import Answers
from fewlabel.data.pairs import Pairs, pairs_from_source, targets_from_source
from fewlabel.evaluation.text_metrics import TextMetrics
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.model.seq2seq import Outputs, Seq2SeqModel
from fewlabel.report import Report
from fewlabel.report.generation import build_generation_report
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.record import RowRecord
from fewlabel.workflow.tasks.base import Task, with_interval

if TYPE_CHECKING:
    from fewlabel.workflow.run import Run


class Generation(Task[Pairs, Seq2SeqModel]):
    """Text-to-text generation, such as translation or summarization. See `Task` for the methods."""

    does = "writes texts"

    def read(self, source: Source, options: FitOptions, answers: Sequence[Answers]) -> Pairs:
        if any((answers, options.classes, options.shares, options.metric, options.positive)):
            raise FewLabelError(
                "Generation has no classes. Leave out --classes, --shares, --add-labels, --metric "
                "and --positive."
            )
        return pairs_from_source(source, **options.columns(source))

    def read_test(
        self, source: Source, like: Pairs | Seq2SeqModel, unlabeled_value: str | None
    ) -> tuple[np.ndarray, np.ndarray]:
        truth = targets_from_source(source, like.schema.label, unlabeled_value)
        if len(labeled := np.flatnonzero(truth != "")) == 0:
            raise FewLabelError(f"No row of {source.path} has a target text. Fill in some.")
        return labeled, truth[labeled]

    def fit(self, dataset: Pairs, context: FitContext) -> FitResult:
        from fewlabel.fitting.generation import fit_generator  # imports torch

        return fit_generator(dataset, context)

    def evaluate(
        self,
        run: "Run",
        inputs: Inputs,
        truth: np.ndarray,
        notes: list[str],
        precision: float | None,
    ) -> None:
        if precision is not None:
            raise self._refusal("--precision")
        run.report = run.report.reassessed(
            self.assess(run.model, run.baseline, inputs, truth, notes)
        )

    def figures(
        self, model: Seq2SeqModel, inputs: Inputs, truth: np.ndarray
    ) -> tuple[dict[str, str], list[str]]:
        found = self.assess(model, None, inputs, truth, [])
        figures = {each.name: with_interval(each.own, 100) for each in found.scores}
        return figures, found.assessment.notes

    def assess(
        self,
        model: Seq2SeqModel,
        compared: Seq2SeqModel | None,
        inputs: Inputs,
        truth: np.ndarray,
        notes: list[str],
    ) -> TextMetrics:
        """Score both models on rows whose target texts are `truth`."""
        from fewlabel.fitting.generation import assess_generator  # imports torch

        return assess_generator(
            model, compared, inputs, truth, row_fingerprints(inputs), "test", notes
        )

    def columns(self, model: Seq2SeqModel, predictions: Outputs, scores: bool = False) -> Added:
        if scores:
            raise self._refusal("--scores")
        return predictions.columns

    def with_given(self, predictions: Outputs, dataset: Pairs) -> Outputs:
        return predictions  # Writing is slow, so the fit skipped the rows that have a target.

    def report(
        self, result: FitResult, dataset: Pairs, context: FitContext, name: str | None
    ) -> Report:
        return build_generation_report(result, dataset, context.config, name)

    def record(self, dataset: Pairs, model: Seq2SeqModel) -> RowRecord:
        fingerprints = row_fingerprints(dataset.inputs)
        was_taught = np.isin(fingerprints, model.labeled_fingerprints)
        return RowRecord(fingerprints, np.where(was_taught, 0, UNLABELED))
