"""The scikit-learn estimator."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from fewlabel.api.base import TaskEstimator
from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_python, inputs_from_python
from fewlabel.data.labels.classes import classes_from_python
from fewlabel.data.labels.stated_shares import with_shares
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.context import FitContext
from fewlabel.methods import Method
from fewlabel.model.model import Model


class BaseClassifier(ClassifierMixin, TaskEstimator):
    """What the classifiers of one class and of several labels a row share."""

    method: str | Method
    network: Any
    encoder: Any
    effort: str
    classes: Any
    guesses: Any
    teacher: Any
    teacher_rows: int | None
    time_limit: float | None
    random_state: Any

    def novelty(self, X: Any) -> np.ndarray:
        """How unlike the labeled classes each row is. Above 1, it counts as novel."""
        return self._predict(X).novelty

    def export(self, folder: str | os.PathLike) -> None:
        """Write the model as ONNX, with a script that runs it without fewlabel or torch.

        A model that holds training rows is exported as its student, with a warning that says how
        often the two agree.
        """
        check_is_fitted(self)
        from fewlabel.export.folder import export_model, student_note

        if (share := export_model(self.model_, Path(folder))) is not None:
            warnings.warn(student_note(share), stacklevel=2)

    def _config(self, task: str, has_guesses: bool) -> FitConfig:
        """Check the parameters that both classifiers have."""
        limits = self.effort, self.time_limit, self.random_state
        config = FitConfig.checked(self.method, self.network, self.encoder, *limits, task)
        if has_guesses:
            config.check_takes_teachers()
        config = replace(config, classes=classes_from_python(self.classes))
        return config.with_teachers(self.guesses, self.teacher, self.teacher_rows)

    def _adopt(self, model: Model, config: FitConfig) -> Self:
        self.classes_, schema = model.classes, model.schema
        self.n_features_in_ = schema.width if schema.kind == "array" else len(schema.given)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named and schema.given:
            self.feature_names_in_ = np.array(schema.given, dtype=object)
        return super()._adopt(model, config)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class FewLabelClassifier(BaseClassifier):
    """A classifier of texts, images or table rows that also learns from unlabeled ones.

    Parameters
    ----------
    method : str or fewlabel.methods.Method
        A name from `fewlabel methods`, or a method object with its settings.
    network : str, path, torch.nn.Module or None
        For a trained method: a built-in network, a Hugging Face model, or your own module, of
        which a copy is trained. None picks one to suit the input.
    encoder : str, path, list of them, or None
        A Hugging Face model by name or folder, "tfidf", "pixels" or "embeddings".
        None picks one to suit the input.
    effort : "fast" or "full"
        "fast" uses small default encoders. "full" uses larger ones, which take longer.
    classes : list, dict or None
        Names of classes, or a description for each name. With texts, pictures or a teacher, these
        need no labels.
    shares : dict or None
        For some or all classes, their share of the rows. None estimates them.
    metric : "accuracy", "f1" or None
        What the decision threshold and the verdict aim at. None aims at accuracy, but never
        gives up a rare class for it.
    positive : a class or None
        The class to find, whose F1 is the aim. With it, labels of that class alone are enough.
    guesses : str, list of str or None
        Columns of X that hold imperfect labels. They are no features, and `predict` needs none.
    teacher : str, function, list of them, or None
        A zero-shot model, the URL of an OpenAI-compatible API, or a function from rows of X to a
        class or None for each, or to scores. The labels decide how far each is trusted.
    teacher_rows : int or None
        The most rows that each teacher is asked about. None is a few hundred for a model or a
        URL, and all for a function.
    time_limit : float or None
        Seconds for the fit. Candidates are left out, or training is cut short, to keep it.
    checkpoints : str, path or None
        A folder in which a trained method keeps its progress until the fit ends.
    resume : bool
        Go on from those checkpoints.
    random_state : int, RandomState or None
        The same seed gives the same model.
    verbose : bool
        Show what was understood of the input, and progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The classes, sorted.
    transduction_ : ndarray of shape (rows,)
        A class for every row given to `fit`; the given label where there was one.
    label_distributions_ : ndarray of shape (rows, classes)
        The probabilities behind `transduction_`.
    report_ : Report
        The verdict and its facts. Prints short; shows as a page in a notebook.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 10 == 0 else None for row, label in enumerate(truth)]
    >>> FewLabelClassifier().fit(X, y).predict(X[:2]).tolist()
    [0, 0]
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        network: Any = None,
        encoder: str | os.PathLike | Sequence[str | os.PathLike] | None = None,
        effort: str = "full",
        classes: Sequence[Any] | dict[Any, str] | None = None,
        shares: dict[Any, float] | None = None,
        metric: str | None = None,
        positive: Any = None,
        guesses: str | Sequence[str] | None = None,
        teacher: Any = None,
        teacher_rows: int | None = None,
        time_limit: float | None = None,
        checkpoints: str | os.PathLike | None = None,
        resume: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.network = network
        self.encoder = encoder
        self.effort = effort
        self.classes = classes
        self.shares = shares
        self.metric = metric
        self.positive = positive
        self.guesses = guesses
        self.teacher = teacher
        self.teacher_rows = teacher_rows
        self.time_limit = time_limit
        self.checkpoints = checkpoints
        self.resume = resume
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None, guesses: Any = None) -> Self:
        """Learn from labeled and unlabeled rows.

        Parameters
        ----------
        X : list, DataFrame, array or sparse matrix
            Texts, text pairs, images, table rows or vectors.
        y : array-like of shape (rows,), optional
            The classes, with None, NaN or -1 where a row has no label. With `classes`, texts and
            rows with a teacher need none.
        groups : array-like of shape (rows,), optional
            Rows with the same value are held out together when accuracy is estimated.
        guesses : array-like of shape (rows,) or (rows, sources), optional
            Imperfect labels that are not in X, with None where a source abstains.

        Returns
        -------
        self
        """
        config = self._config("classify", has_guesses=guesses is not None)
        config = replace(config, metric=self.metric, positive=self.positive)
        context = FitContext.from_python(config, X, self.checkpoints, self.resume)
        with self._progress():
            dataset = dataset_from_python(
                X,
                y,
                groups=groups,
                classes=self.classes,
                positive=self.positive,
                guess_names=config.guesses,
                guesses=guesses,
            )
        labeled = self._fit("classify", with_shares(dataset, self.shares), context)
        if self.shares is not None:
            self.settings_ = replace(config, shares=dict(self.shares.items()))
        self.transduction_ = self.model_.named(labeled)
        self.label_distributions_ = labeled.probabilities
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted class of each row, or None for an empty text or unreadable picture."""
        predictions = self._predict(X)
        return self.model_.named(predictions)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, in the order of `classes_`."""
        return self._predict(X).probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        predicted, given = self.predict(X), column_or_1d(np.asarray(y, dtype=object))
        check_consistent_length(predicted, given, sample_weight)
        marks = {"", -1}.difference(self.classes_.tolist())
        labeled = np.array([not (pd.isna(label) or label in marks) for label in given])
        if not labeled.any():
            raise FewLabelError("y has no labels to score on. Give some rows with a label.")
        if (rest := self.model_.objective.rest) is not None:
            given = given.copy()
            given[labeled & pd.Series(given).ne(self.classes_[1 - rest])] = self.classes_[rest]
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(np.average(predicted[labeled] == given[labeled], weights=weights))

    def to_art(self) -> Any:
        """The model as a PyTorchClassifier of the Adversarial Robustness Toolbox."""
        check_is_fitted(self)
        from fewlabel.robustness.targets import art_classifier

        return art_classifier(self.model_)

    def art_input(self, X: Any) -> np.ndarray:
        """The rows as that classifier takes them."""
        check_is_fitted(self)
        from fewlabel.robustness.targets import EndToEnd

        return EndToEnd(self.model_).read(inputs_from_python(X, self.model_.schema)).numpy()
