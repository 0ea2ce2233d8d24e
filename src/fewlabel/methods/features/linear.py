"""Logistic regression."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.model.scorers.base import LinearScorer


@dataclass
class Linear(FeatureMethod):
    """Logistic regression with an L2 penalty, on the labels alone.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009). The Elements of Statistical Learning, section 4.4.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Linear
    >>> model = FewLabelClassifier(Linear(penalty=1.0))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "linear"
    suits = "A quick, steady baseline on pretrained features."
    uses_pool = False

    penalty: float = setting(0.1, "strength of the L2 penalty", low=1e-6, tuned=30)

    def fit(self, problem: Problem) -> LinearScorer:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=1 / self.penalty, max_iter=1000)
        model.fit(problem.rows.vectors, problem.labels, sample_weight=problem.balance)
        weights, bias = model.coef_.T, model.intercept_
        if len(problem.counts) == 2:
            weights, bias = np.hstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
        return LinearScorer(None, weights, bias)
