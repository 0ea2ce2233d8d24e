"""Nearest neighbors, and their vote."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fewlabel.core.stored import stored
from fewlabel.methods.geometry.rows import Map, Rows


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances to each query's nearest points, closest first, and those points' indices."""
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=min(count, len(points)), algorithm="brute")
    return index.fit(points.astype(queries.dtype, copy=False)).kneighbors(queries)


def weight_matrix(weights: np.ndarray, indices: np.ndarray, points: int) -> sparse.csr_array:
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return sparse.csr_array(
        (weights.ravel(), indices.ravel(), starts), shape=(len(indices), points), copy=True
    )


@stored("neighbor-vote")
@dataclass(frozen=True, eq=False)
class NeighborVote:
    """Maps rows to weights on their nearest points, which sum to 1."""

    source: Map | None
    points: np.ndarray
    count: int

    def apply(self, rows: Rows) -> sparse.csr_array:
        return self.weights(*nearest(self.points, rows.through(self.source), self.count + 1))

    def weights(self, distances: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
        # The weight falls to zero at the last neighbor, so a tie for that place changes nothing.
        closeness = distances[:, -1:] - distances
        # A row of the pool finds itself first. Capping that weight makes it vote like a new row,
        # so that cross-validation, which scores pool rows, measures what new rows will get.
        closeness[:, 0] = np.minimum(closeness[:, 0], 2 * closeness[:, 1] + 1e-3)
        weights = closeness**2
        weights[weights.sum(axis=1) < 1e-12] = 1
        weights /= weights.sum(axis=1, keepdims=True)
        return weight_matrix(weights, indices, len(self.points))
