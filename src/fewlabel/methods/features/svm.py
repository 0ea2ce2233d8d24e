"""The least-squares support vector machine (Suykens and Vandewalle, 1999), one against all."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.model.scorers.base import KernelScorer
from fewlabel.model.scorers.maps import GaussianKernel

_MOST_LANDMARKS = 1500


@dataclass
class SVM(FeatureMethod):
    """A least-squares support vector machine with a Gaussian kernel, on the labels alone.

    References
    ----------
    Suykens and Vandewalle (1999). Least Squares Support Vector Machine Classifiers.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import SVM
    >>> model = FewLabelClassifier(SVM(gamma=1.0))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "svm"
    suits = "Curved class boundaries, as in measurements and handwriting."
    uses_pool = False

    gamma: float = setting(0.5, "narrowness of the Gaussian kernel", low=1e-6, tuned=5)
    penalty: float = setting(0.1, "strength of the ridge penalty", low=1e-6, tuned=30)

    def fit(self, problem: Problem) -> KernelScorer:
        order = np.random.default_rng(problem.space.seed).permutation(len(problem.labels))
        landmarks = np.sort(order[:_MOST_LANDMARKS])
        kernel = GaussianKernel(problem.rows.vectors[landmarks], self.gamma)
        targets = problem.targets - 1 / len(problem.counts)
        weights = kernel.ridge(problem.rows.vectors, targets, problem.balance, self.penalty)
        return KernelScorer(kernel, weights)
