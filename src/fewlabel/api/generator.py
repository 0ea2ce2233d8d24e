"""The estimator for text-to-text tasks."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fewlabel.core import progress
from fewlabel.data import inputs_from_python
from fewlabel.data.pairs import pairs_from_python
from fewlabel.fit.config import FitConfig
from fewlabel.fit.context import FitContext
from fewlabel.methods import Method
from fewlabel.model.saving import save_model
from fewlabel.model.seq2seq import Seq2SeqModel


class FewLabelGenerator(BaseEstimator):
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
        """Learn from all sources. `y` is None, NaN or empty where one has no target."""
        settings = FitConfig.checked(
            self.method, self.network, None, "full", self.time_limit, self.random_state, "generate"
        )
        context = FitContext.from_python(settings, X, self.checkpoints, self.resume)
        from fewlabel.fit.generation import fit_generator  # imports torch

        with progress.shown() if self.verbose else nullcontext():
            fit = fit_generator(pairs_from_python(X, y, groups), context)
        if fit.checkpoints:
            fit.checkpoints.discard()
        self.model_, self.settings_ = fit.model, settings
        self.transduction_, self.report_ = fit.outputs.texts, fit.report
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A text for each source."""
        check_is_fitted(self)
        with progress.shown() if self.verbose else nullcontext():
            return self.model_.predict(inputs_from_python(X, self.model_.schema)).texts

    def score(self, X: Any, y: Any) -> float:
        """chrF, or for summaries ROUGE-L, from 0 to 1, on the rows that have a target."""
        check_is_fitted(self)
        pairs = pairs_from_python(X, y)
        inputs, rows = inputs_from_python(X, self.model_.schema), pairs.labeled
        overlap = self.model_.assess(inputs.take(rows), pairs.targets[rows], rows, "test", [])
        return float(overlap.scores[0].own.estimate or 0)

    def save(self, folder: str | os.PathLike) -> None:
        """Write all that `predict` needs, for `fewlabel.load` and `fewlabel predict`."""
        check_is_fitted(self)
        save_model(self.model_, self.settings_, Path(folder))

    @classmethod
    def _holding(cls, model: Seq2SeqModel, settings: FitConfig) -> Self:
        limit, seed = settings.time_limit, settings.seed
        loaded = cls(settings.method, network=settings.network, time_limit=limit, random_state=seed)
        loaded.model_, loaded.settings_ = model, settings
        return loaded
