"""What the methods share in which labels flow along a graph."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem, SampledPool
from fewlabel.methods.geometry.graph import Graph
from fewlabel.model.scorers.base import LogScorer, Scorer, VoteScorer
from fewlabel.model.scorers.neighbors import NeighborVote, nearest


@dataclass
class GraphMethod(FeatureMethod, SampledPool):
    """A method that propagates labels over the k-nearest-neighbor graph."""

    uses_pool = True

    neighbors: int = setting(15, "edges from each row", low=1, high=1000, tuned=3)
    whitening: float = setting(
        1.0, "how far to shrink directions in which neighbors differ", high=1
    )
    tolerance: float = setting(0.01, "relative residual at which the solver stops", 1e-6, 0.5)

    @abstractmethod
    def solve(self, graph: Graph, labeled: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A value for each node and class, given one-hot targets on the labeled nodes."""

    def fit(self, problem: Problem) -> Scorer:
        return self.fit_on(problem, *problem.space.graph(self.neighbors, self.whitening))

    def fit_on(self, problem: Problem, graph: Graph, vote: NeighborVote) -> Scorer:
        values = self.solve(graph, problem.labeled, problem.targets)
        # Nothing flows into a part of the graph that has no label: it takes the nearest one.
        unreached = np.flatnonzero(~values.any(axis=1))
        if len(unreached):
            closest = nearest(vote.points[problem.labeled], vote.points[unreached], 1)[1][:, 0]
            values[unreached] = values[problem.labeled[closest]]
        return self.scorer(vote, values)

    def scorer(self, vote: NeighborVote, values: np.ndarray) -> Scorer:
        """Values are taken as proportional to the classes' chances."""
        amounts = np.maximum(values, 0) + 1e-20
        shares = amounts / amounts.sum(axis=1, keepdims=True)
        return LogScorer(VoteScorer(vote, shares), floor=0.01 / shares.shape[1])


def on_nodes(graph: Graph, labeled: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` on the labeled nodes and zero elsewhere."""
    placed = np.zeros((graph.weights.shape[0], values.shape[1]), dtype=graph.weights.dtype)
    placed[labeled] = values
    return placed
