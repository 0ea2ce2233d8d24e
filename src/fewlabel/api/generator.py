"""The estimator for text-to-text tasks."""

import os
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fewlabel.api.base import TaskEstimator
from fewlabel.data import inputs_from_python
from fewlabel.data.pairs import pairs_from_python
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.context import FitContext
from fewlabel.methods import Method
from fewlabel.workflow.tasks.generation import Generation


class FewLabelGenerator(TaskEstimator):
    """Learns to translate, summarize or rewrite texts from a few pairs and many more sources.

    Parameters
    ----------
    method : str or fewlabel.methods.NoisySelfTraining
        "auto", "labels-only", or the method object with its settings.
    network : str, path or None
        A Hugging Face sequence-to-sequence model. None is google/flan-t5-small.
    time_limit, checkpoints, resume, random_state, verbose
        As for `FewLabelClassifier`.

    Attributes
    ----------
    transduction_ : ndarray of shape (rows,)
        A text for every row given to `fit`; the given target where there was one.
    report_ : Report
        The verdict and its facts. Prints short; shows as a page in a notebook.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        network: str | os.PathLike | None = None,
        time_limit: float | None = None,
        checkpoints: str | os.PathLike | None = None,
        resume: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.network = network
        self.time_limit = time_limit
        self.checkpoints = checkpoints
        self.resume = resume
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from sources with and without a target.

        Parameters
        ----------
        X : list of str, or DataFrame of texts
            The sources.
        y : array-like of shape (rows,)
            The target texts, with None, NaN or "" where a source has none.
        groups : array-like of shape (rows,), optional
            Rows with the same value are held out together for the verdict.

        Returns
        -------
        self
        """
        settings = FitConfig.checked(
            self.method, self.network, None, "full", self.time_limit, self.random_state, "generate"
        )
        context = FitContext.from_python(settings, X, self.checkpoints, self.resume)
        self.transduction_ = self._fit("generate", pairs_from_python(X, y, groups), context).texts
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return a text for each source in `X`. An empty source gets an empty text."""
        return self._predict(X).texts

    def score(self, X: Any, y: Any) -> float:
        """Return chrF, or for summaries ROUGE-L, from 0 to 1, on the rows that have a target."""
        check_is_fitted(self)
        pairs = pairs_from_python(X, y)
        inputs = inputs_from_python(X, self.model_.schema).take(pairs.labeled)
        found = Generation().assess(self.model_, None, inputs, pairs.targets[pairs.labeled], [])
        return float(found.scores[0].own.estimate or 0)
