"""Label spreading (Zhou et al., 2004): F = (1 - a) (I - a S)^-1 Y."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.features.on_graph import GraphMethod, on_nodes
from fewlabel.methods.geometry.graph import Graph


@dataclass
class LabelSpreading(GraphMethod):
    """Label spreading on a normalized nearest-neighbor graph.

    Labels diffuse along the edges. Their neighbors can outvote labeled rows, so some wrong labels
    are tolerated.

    References
    ----------
    Zhou et al. (2004). Learning with Local and Global Consistency.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import LabelSpreading
    >>> model = FewLabelClassifier(LabelSpreading(neighbors=10))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "label-spreading"
    suits = "Classes that form connected shapes; tolerates wrong labels."

    alpha: float = setting(
        0.97, "share of a row's value that comes from neighbors", 0.01, 0.9999, tuned=10
    )
    equal_mass: bool = setting(False, "let a label with weak edges give out as much as any other")

    def solve(self, graph: Graph, labeled: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # Each class gives out the same amount, or the one with most labels floods the rest.
        sources = on_nodes(graph, labeled, targets / targets.sum(axis=0))
        if self.equal_mass:  # What a label gives out is proportional to the root of its degree.
            sources /= graph.root_degrees
        return (1 - self.alpha) * graph.diffuse(sources, self.alpha, self.tolerance)
