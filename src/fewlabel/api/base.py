"""What the estimators share."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fewlabel.core import progress
from fewlabel.data import inputs_from_python
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.context import FitContext
from fewlabel.model.saving import save_model
from fewlabel.report.places import InEstimator
from fewlabel.workflow.tasks import TASKS


class TaskEstimator(BaseEstimator):
    """The base of the estimators, each of which puts one `Task` in scikit-learn's terms."""

    verbose: bool

    def save(self, folder: str | os.PathLike) -> None:
        """Write all that `predict` needs, for `fewlabel.load` and ``fewlabel predict``.

        Parameters
        ----------
        folder : str or path
            A new folder, or one that holds an earlier model.
        """
        check_is_fitted(self)
        save_model(self.model_, self.settings_.plain(), Path(folder))

    def _fit(self, task: str, dataset: Any, context: FitContext) -> Any:
        """Return the predictions for all rows, in which the labeled ones keep their targets."""
        with self._progress():
            result, report = TASKS[task].fit_and_report(dataset, context)
        self.report_ = report.at(InEstimator())
        if result.checkpoints:
            result.checkpoints.discard()
        _warn(result.predictions.notes(dataset.inputs))
        self._adopt(result.model, context.config)
        return TASKS[task].with_given(result.predictions, dataset)

    def _predict(self, X: Any) -> Any:
        check_is_fitted(self)
        with self._progress():
            inputs = inputs_from_python(X, self.model_.schema)
            predictions = self.model_.predict(inputs)
        _warn(predictions.notes(inputs))
        return predictions

    def _adopt(self, model: Any, config: FitConfig) -> Self:
        self.model_, self.settings_ = model, config
        return self

    def _progress(self) -> AbstractContextManager[None]:
        return progress.shown() if self.verbose else nullcontext()


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)
