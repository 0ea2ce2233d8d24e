"""Expectation maximization of one Gaussian a class, kept near a first guess from the labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem, SampledPool
from fewlabel.methods.features.label_spreading import LabelSpreading
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.geometry.discriminant import class_moments, discriminant
from fewlabel.model.scorers.base import (
    LinearScorer,
    Scorer,
    SumScorer,
    VoteScorer,
    spread_of,
)

_GRAPH_WEIGHT = 1.4
_SVM_WEIGHT = 0.6


@dataclass
class Cluster(FeatureMethod, SampledPool):
    """A Gaussian mixture with one component per class, fitted by expectation maximization.

    It works on kernel features smoothed over the neighbor graph, and is regularized toward a first
    estimate from label spreading and the SVM.

    References
    ----------
    Nigam et al. (2000). Text Classification from Labeled and Unlabeled Documents using EM.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Cluster
    >>> model = FewLabelClassifier(Cluster(shrinkage=0.5))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "cluster"
    suits = "Classes that form clusters, as topics and objects do in pretrained features."
    uses_pool = True

    anchor: float = setting(
        2.0, "pull toward the first guess; 0 lets clusters drift freely", tuned=3
    )
    gamma: float = setting(
        0.3, "narrowness of the Gaussian kernel; 0 for linear boundaries", tuned=3
    )
    steps: int = setting(6, "rounds of expectation and maximization", low=1)
    shrinkage: float = setting(0.3, "pull of the covariance toward a sphere", 0.001, 1, tuned=4)
    pool_worth: float = setting(45.0, "labels that a cluster counts as in its class's mean", 1e-6)
    neighbors: int = setting(20, "edges from each row", 1, 1000)
    whitening: float = setting(0.0, "as for label-spreading", high=1)

    def fit(self, problem: Problem) -> Scorer:
        space, labeled = problem.space, problem.labeled
        shape = (self.neighbors, self.whitening)
        graph, vote = space.graph(*shape)
        features = space.smoothed(self.gamma, *shape)
        weighted = features * np.sqrt(problem.row_weights)
        scatter = (weighted.T @ weighted).astype(np.float64)
        start = _first_guess(problem, LabelSpreading(*shape))
        anchor = start.scores(space.rows).astype(np.float32)
        label_means = problem.targets.T @ features[labeled] / problem.counts[:, None]
        trust = (problem.counts / (problem.counts + self.pool_worth))[:, None]

        scores = anchor
        for _ in range(self.steps):
            memberships = softmax(scores, axis=1)
            memberships[labeled] = problem.targets
            memberships = graph.average(memberships)
            memberships[labeled] = problem.targets
            means, within = class_moments(features, memberships * problem.row_weights, scatter)
            means += trust * (label_means - means)
            weights, bias = discriminant(means, within, self.shrinkage)
            bias += np.log(memberships.mean(axis=0))  # so that a small class stays small
            # The floor keeps tiny memberships out of the slow subnormal range.
            scores = features @ weights + bias + self.anchor * anchor
            scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -30)

        # Features are half a row's own and half its neighbors', and so are linear scores of them.
        own = LinearScorer(space.components(self.gamma), weights, bias)
        neighbors = VoteScorer(vote, own.scores(space.rows))
        return SumScorer([own, neighbors, start], [0.5, 0.5, self.anchor])


def _first_guess(problem: Problem, spreading: LabelSpreading) -> Scorer:
    """The graph follows the pool's shape; the SVM holds to the labels where the graph misleads."""
    svm = problem.fitted(SVM())
    sample = problem.space.rows.take(problem.space.sample(500))
    weights = [_GRAPH_WEIGHT, _SVM_WEIGHT / spread_of(svm.scores(sample))]
    return SumScorer([problem.fitted(spreading), svm], weights)
