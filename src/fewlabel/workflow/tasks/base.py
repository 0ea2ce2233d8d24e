"""The interface between a run and what it learns to predict."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Inputs, Source
from fewlabel.data.io.writing import Added
from fewlabel.data.labels.answers import Answers
from fewlabel.evaluation.assessment import Estimate
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.report import Report
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.record import RowRecord

if TYPE_CHECKING:
    from fewlabel.workflow.evidence import Evidence
    from fewlabel.workflow.run import Run

D = TypeVar("D")  # the task's rows with their targets: has `inputs` and `notes`
M = TypeVar("M")  # its model: has `task`, `schema`, `predict`, `baseline_model` and `keeps_rows`


class Task(ABC, Generic[D, M]):
    """All that depends on the kind of target: a class for each row, say, or a text.

    Runs, commands and estimators call these methods and never ask which task they have. The
    abstract ones are enough to fit, evaluate and predict. The rest serve further commands, and
    refuse by default.

    Attributes
    ----------
    does : str
        What the task's models do, to end the sentence "This run ...".
    class_noun : str
        "class" or "label", if predictions are among a few of those, which can then be counted.
    how_to_answer : str
        To end the sentence "Label each row with ...".
    """

    does: str
    class_noun = ""
    how_to_answer = "its target"

    @abstractmethod
    def read(self, source: Source, options: FitOptions, answers: Sequence[Answers]) -> D:
        """Parse the inputs and targets of `source`, with the labels of `answers` added."""

    @abstractmethod
    def read_test(
        self, source: Source, like: D | M, unlabeled_value: str | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the labeled rows of a test file and their targets, coded as in `like`."""

    @abstractmethod
    def fit(self, dataset: D, context: FitContext) -> FitResult:
        """Fit a model and its baseline, and predict every row."""

    @abstractmethod
    def evaluate(
        self, run: "Run", inputs: Inputs, truth: Any, notes: list[str], precision: float | None
    ) -> None:
        """Score the run's models on test rows, and rewrite its report. See `Run.evaluate`."""

    @abstractmethod
    def columns(self, model: M, predictions: Any, scores: bool = False) -> Added:
        """Return the columns that are added to the user's rows. `scores` is ``--scores``."""

    @abstractmethod
    def with_given(self, predictions: Any, dataset: D) -> Any:
        """Return the predictions, with the given target in place of each labeled row's."""

    @abstractmethod
    def report(
        self, result: FitResult, dataset: D, context: FitContext, name: str | None
    ) -> Report:
        """Build the report of a fit. `name` is that of the data."""

    @abstractmethod
    def record(self, dataset: D, model: M) -> RowRecord:
        """Return what a run remembers of its rows."""

    @abstractmethod
    def figures(self, model: M, inputs: Inputs, truth: Any) -> tuple[dict[str, str], list[str]]:
        """Score a model that has no run on test rows. Return each figure in words, and notes."""

    def own_columns(self, dataset: D) -> Added:
        """Return the further columns that a run's predictions for its own rows have."""
        return {}

    def fit_and_report(
        self, dataset: Any, context: FitContext, name: str | None = None
    ) -> tuple[FitResult, Report]:
        """Call `fit` in every process that was launched, and `report` in the first."""
        progress.notice(*dataset.notes)
        with processes.together():
            result = self.fit(dataset, context)
            return result, processes.on_first(lambda: self.report(result, dataset, context, name))

    def check_answers(self, run: "Run", source: Source, answers: Sequence[Answers]) -> None:
        """Refuse added labels that would stop every refit."""
        raise self._refusal("adding labels")

    def restore(self, inputs: Inputs, record: RowRecord, model: M) -> D:
        """Undo `record`: return the rows with the targets that the fit had."""
        raise self._refusal("this command")

    def added_labels(self, run: "Run") -> list[Answers]:
        """Return the labels that the run was fitted with and that its source lacks."""
        raise self._refusal("a refit")

    def suggest(
        self,
        run: "Run",
        inputs: Inputs,
        candidates: np.ndarray,
        size: int,
        seed: int,
        of_class: str | None,
    ) -> np.ndarray:
        """Return `size` rows of `inputs`, among `candidates`, as `Run.suggest` describes."""
        raise self._refusal("suggest")

    def evidence(self, run: "Run") -> "Evidence":
        """Return what draws the run's audits, and reports on all its checked rows."""
        raise self._refusal("audit")

    def audit_truth(self, run: "Run", answers: Answers) -> tuple[dict[int, int], list[str]]:
        """Parse an audit's answers into the true target of each row, and notes on them."""
        raise self._refusal("audit")

    def switch_model(self, run: "Run", model: M) -> None:
        """Make `model` the run's, and rewrite its predictions and what its report says of them."""
        raise self._refusal("audit")

    def export(self, model: M, out: Path, inputs: Inputs | None) -> str:
        """Write the model to a folder. Return a sentence on how it does on the fit's `inputs`."""
        raise FewLabelError(f"This run {self.does}, and only classifiers can be exported.")

    def robustness(self, models: list[M], names: list[str], most_rows: int | None) -> Any:
        """Return what measures these models under attacks and corruptions."""
        raise self._refusal("--robustness")

    def _refusal(self, what: str) -> FewLabelError:
        return FewLabelError(f"This run {self.does}, and {what} is for classifiers.")


def with_interval(figure: Estimate, scale: float, unit: str = "") -> str:
    """Spell a figure and its 95% interval, for `Task.figures`."""
    if figure.estimate is None:
        return "unknown"
    value, *ends = (f"{scale * x:.1f}{unit}" for x in (figure.estimate, *(figure.interval or ())))
    return f"{value} (95% interval: {' to '.join(ends)})" if ends else value
