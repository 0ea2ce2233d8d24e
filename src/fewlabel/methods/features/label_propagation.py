"""Label propagation (Zhu and Ghahramani, 2002): the harmonic function F_u = L_uu^-1 W_ul Y_l."""

from dataclasses import dataclass

import numpy as np

from fewlabel.methods.features.on_graph import GraphMethod, on_nodes
from fewlabel.methods.geometry.graph import Graph, conjugate_gradients
from fewlabel.model.scorers.base import Scorer
from fewlabel.model.scorers.neighbors import NeighborVote


@dataclass
class LabelPropagation(GraphMethod):
    """Label propagation on a nearest-neighbor graph.

    Labeled rows keep their labels, every other row takes the weighted mean of its neighbors, and
    class mass normalization follows.

    References
    ----------
    Zhu and Ghahramani (2002). Learning from Labeled and Unlabeled Data with Label Propagation.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import LabelPropagation
    >>> model = FewLabelClassifier(LabelPropagation(neighbors=10))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "label-propagation"
    suits = "Connected classes with dozens of labels each, all of them right."
    is_built_on = False

    def solve(self, graph: Graph, labeled: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # Solved for D^1/2 F, which makes the system symmetric and well scaled.
        def laplacian(values: np.ndarray) -> np.ndarray:
            result = values - graph.normalized @ values
            result[labeled] = 0
            return result

        fixed = on_nodes(graph, labeled, targets) * graph.root_degrees
        free = conjugate_gradients(laplacian, -laplacian(fixed), self.tolerance)
        return (fixed + free) / graph.root_degrees

    def scorer(self, vote: NeighborVote, values: np.ndarray) -> Scorer:
        # With few labels the function is nearly flat, and its level alone would pick one class
        # everywhere. The paper's class mass normalization takes the level out.
        return super().scorer(vote, values / values.mean(axis=0))
