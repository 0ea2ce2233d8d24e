"""Poisson learning (Calder et al., 2020): labels are sources and sinks, L F = B."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.features.on_graph import GraphMethod, on_nodes
from fewlabel.methods.geometry.graph import Graph
from fewlabel.model.scorers.base import Scorer, VoteScorer
from fewlabel.model.scorers.neighbors import NeighborVote


def sources_of(targets: np.ndarray) -> np.ndarray:
    """The rows of B, with all classes weighing the same. Each column sums to 0."""
    return (targets - 1 / targets.shape[1]) / (targets @ targets.sum(axis=0))[:, None]


@dataclass
class Poisson(GraphMethod):
    """Poisson learning on a nearest-neighbor graph.

    Labels are sources and sinks, not boundary values, which works with as little as one label per
    class.

    References
    ----------
    Calder et al. (2020). Poisson Learning: Graph Based Semi-Supervised Learning at Very Low Label
    Rates.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Poisson
    >>> model = FewLabelClassifier(Poisson(neighbors=10))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "poisson"
    suits = "Connected classes of similar size, with as little as one label each."
    is_built_on = False

    # Without it there is no solution on a graph that falls into parts.
    leak: float = setting(0.005, "share of the flow that is lost at each step", 1e-6, 0.5, tuned=10)

    def solve(self, graph: Graph, labeled: np.ndarray, targets: np.ndarray) -> np.ndarray:
        sources = on_nodes(graph, labeled, sources_of(targets)) / graph.root_degrees
        return graph.diffuse(sources, 1 - self.leak, self.tolerance) / graph.root_degrees

    def scorer(self, vote: NeighborVote, values: np.ndarray) -> Scorer:
        return VoteScorer(vote, values)
