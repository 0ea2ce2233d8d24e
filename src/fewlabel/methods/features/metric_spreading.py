"""Label spreading on a graph whose distances are learned from the cluster method's guesses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem, SampledPool
from fewlabel.methods.features.cluster import Cluster
from fewlabel.methods.features.label_spreading import LabelSpreading
from fewlabel.methods.geometry.discriminant import class_moments
from fewlabel.model.scorers.base import Scorer

_LABEL_WEIGHT = 20  # against one guess
_DIMENSIONS = 64


@dataclass
class MetricSpreading(FeatureMethod, SampledPool):
    """Label spreading on a graph with a learned metric.

    Distances are stretched in the directions that separate the pseudo-labels of `Cluster`.

    References
    ----------
    Zhou et al. (2004). Learning with Local and Global Consistency.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import MetricSpreading
    >>> model = FewLabelClassifier(MetricSpreading(neighbors=10))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "metric-spreading"
    suits = "Features that vary much in ways that have nothing to do with the class."
    uses_pool = True
    trust = 10.0  # It builds on the others, and on most sets it is the best of them.
    natural_slope = 1.4  # 1.2 to 1.8 on all the sets of texts and pictures that were tried

    focus: float = setting(
        0.2, "how far to stretch directions in which classes differ", high=1, tuned=3
    )
    neighbors: int = setting(LabelSpreading.neighbors, "edges from each row", 1, 1000, tuned=3)

    def fit(self, problem: Problem) -> Scorer:
        return self.fit_after(problem, problem.fitted(Cluster()))

    def fit_after(self, problem: Problem, guess: Scorer) -> Scorer:
        """Learn the metric from the pseudo-labels of `guess`, and spread the labels in it."""
        space = problem.space
        memberships = softmax(guess.scores(space.rows), axis=1)
        memberships *= problem.row_weights
        memberships[problem.labeled] = _LABEL_WEIGHT * problem.targets
        points = space.leading_components()
        scatter = (points.T * memberships.sum(axis=1)) @ points
        means, within = class_moments(points, memberships, scatter)
        between = np.atleast_2d(np.cov(means.T, aweights=memberships.sum(axis=0), bias=True))

        sizes, directions = np.linalg.eigh(within)
        whitened = directions / np.sqrt(np.maximum(sizes, 0) + 0.02 * abs(sizes.mean()) + 1e-9)
        sizes, directions = np.linalg.eigh(whitened.T @ between @ whitened)
        # The floor keeps some of every direction, since a class may have several parts.
        stretch = (np.maximum(sizes, 0) + 0.05 * abs(sizes.mean()) + 1e-9) ** self.focus
        matrix = (whitened @ directions * stretch)[:, -_DIMENSIONS:]
        graph, vote = space.graph_after(matrix, self.neighbors)
        return LabelSpreading(equal_mass=True).fit_on(problem, graph, vote)
