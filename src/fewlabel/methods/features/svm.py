"""The least-squares support vector machine (Suykens and Vandewalle, 1999), one against all."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import KernelScorer
from fewlabel.model.scorers.maps import GaussianKernel

_MOST_LANDMARKS = 1500
_ROWS_AT_ONCE = 2000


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
        # With every labeled row a landmark, these are the normal equations of the exact machine.
        system = self.penalty * kernel.apply(FeatureCache(kernel.landmarks.astype(np.float64)))
        system += 1e-8 * np.eye(len(landmarks))
        moments = np.zeros((len(landmarks), len(problem.counts)))
        for start in range(0, len(targets), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            similarity = kernel.apply(FeatureCache(problem.rows.vectors[rows].astype(np.float64)))
            weighted = similarity.T * problem.balance[rows]
            system += weighted @ similarity
            moments += weighted @ targets[rows]
        return KernelScorer(kernel, np.linalg.solve(system, moments).astype(np.float32))
