"""Flows: the label mass that label spreading carries to each row over the neighbor graph."""

import numpy as np

from fewlabel.methods.geometry.space import Space
from fewlabel.model.scorers.neighbors import NeighborVote

NEIGHBORS, WHITENING = 20, 0.0  # the graph of the cluster method, which is built anyway
_ALPHA, _TOLERANCE = 0.97, 0.003


def label_flows(
    space: Space, labeled: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, NeighborVote]:
    """The flow at each row for each column of `sources`, and the vote that reads it for new rows.

    `sources` has a row for each of the `labeled` rows.
    """
    graph, vote = space.graph(NEIGHBORS, WHITENING)
    placed = np.zeros((len(space), sources.shape[1]), np.float32)
    placed[labeled] = sources
    flows = graph.diffuse(placed / graph.root_degrees, _ALPHA, _TOLERANCE) / graph.root_degrees
    return np.maximum(flows, 0), vote


def known_class_weights(space: Space, labeled: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each row, from 0 to 1, how far it can be taken to belong to a labeled class.

    What a labeled row gets from the other classes alone is what a row of a foreign class would
    get. A row's weight is the share of those flows that its own exceeds.
    """
    flows, vote = label_flows(space, labeled, targets / targets.sum(axis=0))
    flows = space.rows.through(vote) @ flows
    foreign = np.sort((flows[labeled] * (1 - targets)).sum(axis=1))
    weights = (np.searchsorted(foreign, flows.sum(axis=1)) + 0.5) / (len(foreign) + 0.5)
    weights[labeled] = 1
    return weights.astype(np.float32)
