"""Logistic regression."""

from dataclasses import dataclass

import numpy as np
import scipy

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.model.scorers.base import LinearScorer

_SCORES_AT_ONCE = 500_000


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
        classes = len(problem.counts)
        # Two classes are penalized as usual, by the difference of their weights.
        penalty = self.penalty * (2 if classes == 2 else 1)
        labeled = problem.rows.vectors, problem.labels, problem.balance
        return LinearScorer(None, *softmax_regression(*labeled, classes, penalty))


def softmax_regression(
    vectors: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray, classes: int, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, shape (features, classes), and biases of a multinomial logistic regression.

    scikit-learn's holds all labels' scores for all classes at once, and is several times as slow.
    """
    rows = np.c_[vectors, np.ones(len(vectors))].astype(np.float32)
    sample_weight, step = sample_weight.astype(np.float32), max(1, _SCORES_AT_ONCE // classes)

    def mean_loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, classes)
        gradient, layer = penalty * weights, weights.astype(np.float32)
        gradient[-1] = 0  # The biases are free.
        loss = np.vdot(gradient, weights) / 2
        for start in range(0, len(rows), step):
            some = slice(start, start + step)
            scores, weight = rows[some] @ layer, sample_weight[some]
            own = np.arange(len(scores)), labels[some]
            scores -= scores.max(axis=1, keepdims=True)
            margins = scores[own]
            odds = np.exp(np.maximum(scores, -60, out=scores), out=scores)  # never subnormal
            totals = odds.sum(axis=1)
            loss += weight @ (np.log(totals, dtype=np.float64) - margins)
            odds[own] -= totals
            gradient += (rows[some].T * (weight / totals)) @ odds
        return loss / len(rows), gradient.ravel() / len(rows)

    # Each class's part of the gradient shrinks with their number, and so must the tolerance.
    options = {"gtol": min(1e-4, 5e-3 / classes), "ftol": 1e-7, "maxiter": 1000}
    start = np.zeros(rows.shape[1] * classes)
    best = scipy.optimize.minimize(mean_loss, start, jac=True, method="L-BFGS-B", options=options).x
    layer = best.reshape(-1, classes).astype(np.float32)
    return layer[:-1], layer[-1]
