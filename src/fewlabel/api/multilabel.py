"""The scikit-learn estimator for several labels a row."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from fewlabel.api.classifier import BaseClassifier
from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_python
from fewlabel.data.labels.multilabel.python import rows_from_python, sets_from_python
from fewlabel.data.labels.multilabel.table import LabelSets
from fewlabel.fitting.context import FitContext
from fewlabel.methods import Method
from fewlabel.model.predictions import Predictions


class FewLabelMultiLabelClassifier(BaseClassifier):
    """Gives texts, images or table rows any number of labels, and learns from unlabeled ones too.

    Parameters
    ----------
    method : str or fewlabel.methods.Method
        "auto", "labels-only", "supervised", "transfer", "mean-teacher" or "fixmatch".
    classes : list, dict or None
        Names of labels, or a description for each name. For texts, these need no labeled row.
        They also name the columns of an indicator matrix, in order.
    network, encoder, effort, guesses, teacher, teacher_rows : optional
        As for `FewLabelClassifier`.
    time_limit, checkpoints, resume, random_state, verbose : optional
        As for `FewLabelClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (labels,)
        The labels: sorted, or in the order of an indicator matrix's columns.
    thresholds_ : ndarray of shape (labels,)
        The probability above which a row gets each label.
    transduction_ : ndarray
        The labels of every row given to `fit`, as `predict` gives them. Given ones stay.
    label_distributions_ : ndarray of shape (rows, labels)
        The probabilities behind `transduction_`.
    report_ : Report
        The verdict and its facts. Prints short; shows as a page in a notebook.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    >>> y = [["right"] * int(x > 0) + ["top"] * int(y > 0) for x, y in X[:40]] + [None] * 260
    >>> FewLabelMultiLabelClassifier().fit(X, y).predict([[0.8, 0.8], [-0.8, -0.8]]).tolist()
    [['right', 'top'], []]
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        network: Any = None,
        encoder: str | os.PathLike | Sequence[str | os.PathLike] | None = None,
        effort: str = "full",
        classes: Sequence[Any] | dict[Any, str] | None = None,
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
        y : list of lists, or indicator matrix of shape (rows, labels), optional
            Each row's labels: `[]` if it has none, and None if it is not labeled. In a matrix, NaN
            or -1 means unknown for that label alone, and a DataFrame's columns name the labels.
        groups : array-like of shape (rows,), optional
            Rows with the same value are held out together when F1 is estimated.
        guesses : list of lists, or indicator matrix of shape (rows, labels), optional
            Imperfect labels from one source, in either form of `y`. None abstains.

        Returns
        -------
        self
        """
        config = self._config("multilabel", has_guesses=guesses is not None)
        context = FitContext.from_python(config, X, self.checkpoints, self.resume)
        with self._progress():
            dataset = dataset_from_python(
                X,
                y,
                groups=groups,
                classes=self.classes,
                guess_names=config.guesses,
                guesses=guesses,
                read_labels=sets_from_python,
            )
        labeled = self._fit("multilabel", dataset, context)
        self.transduction_ = self._like_y(labeled)
        self.label_distributions_ = labeled.probabilities
        return self

    @property
    def thresholds_(self) -> np.ndarray:
        """The probability above which a row gets each label."""
        return 1 / self.model_.predictor.decision_weights

    def predict(self, X: Any) -> np.ndarray:
        """Each row's labels in the form that `fit` was given: lists, or an indicator matrix.

        An empty text or an unreadable picture gets None, or in a matrix zeros.
        """
        return self._like_y(self._predict(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each label by itself, shape (rows, labels)."""
        return self._predict(X).probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The micro-F1 on the labels that are known. `y` may have either form."""
        chosen, index = (
            self._predict(X).chosen,
            {c: i for i, c in enumerate(self.classes_.tolist())},
        )
        rows, length, columns = rows_from_python(y, list(index))
        if length != len(chosen) or not rows:
            raise FewLabelError("y must have as many rows as X, and some that are labeled.")
        for name in (*columns, *(name for given in rows.values() for name in given.has)):
            index.setdefault(name, len(index))  # A label that the model lacks is never found.
        table = LabelSets.of(rows, length, list(index), index.__getitem__)
        truth, labeled = table.sets[table.indices[list(rows)]], list(rows)
        chosen = np.pad(chosen[labeled], [(0, 0), (0, len(index) - chosen.shape[1])])
        weights = np.ones(length) if sample_weight is None else np.asarray(sample_weight)
        found, true, given = (
            weights[labeled] @ cells.sum(axis=1)
            for cells in (chosen & (truth == 1), truth == 1, chosen & ~np.isnan(truth))
        )
        return float(2 * found / (true + given)) if found else 0.0

    def _like_y(self, predictions: Predictions) -> np.ndarray:
        is_matrix = bool(self.model_.schema.label_columns)
        return predictions.chosen.astype(int) if is_matrix else self.model_.named(predictions)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.classifier_tags.multi_class = True, False
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags
