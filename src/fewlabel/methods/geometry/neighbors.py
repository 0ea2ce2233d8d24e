"""Nearest neighbors, and their vote."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fewlabel.core.stored import stored
from fewlabel.methods.geometry.rows import Map, Rows

# From here, an index saves seconds, and not just fractions: `benchmarks/scale.py neighbors`.
INDEXED_FROM = 30_000
_PROBED_CELLS = 8  # On real sets, this many cost the graph methods at most 0.6 points.
_QUERIES_AT_ONCE, _SCORES_AT_ONCE = 256, 8_000_000

Found = tuple[np.ndarray, np.ndarray]


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> Found:
    """Distances to each query's nearest points, closest first, and those points' indices.

    The nearest all lie in the `count` groups of points whose own nearest is closest. Finding those
    is one quick pass, where a heap would cost more than the matrix product does.
    """
    count = min(count, len(points))
    members = max(1, int(np.sqrt(len(points) / count)))
    groups = -(-len(points) // members)
    # Times a query and a 1, a row gives half the squared distance, less the query's own part.
    table = np.zeros((members * groups, points.shape[1] + 1), np.float32)
    table[: len(points), :-1], table[len(points) :, -1] = -points, 1e30
    table[: len(points), -1] = np.einsum("ij,ij->i", points, points) / 2

    step = int(np.clip(_SCORES_AT_ONCE // len(table), 16, _QUERIES_AT_ONCE))
    indices = np.empty((len(queries), count), np.intp)
    room = np.empty((min(step, len(queries)), len(table)), np.float32)
    for start in range(0, len(queries), step):
        some = queries[start : start + step]
        some = np.c_[some, np.ones(len(some))].astype(np.float32)
        scores = np.matmul(some, table.T, out=room[: len(some)])
        best = _lowest(scores.reshape(len(some), members, groups).min(axis=1), count)
        near = (best[:, None] + groups * np.arange(members)[:, None]).reshape(len(some), -1)
        chosen = _lowest(np.take_along_axis(scores, near, axis=1), count)
        indices[start : start + step] = np.take_along_axis(near, chosen, axis=1)
    return _measured(points, queries, indices)


def nearest_among(points: np.ndarray, count: int) -> Found:
    """The same for the points themselves. Among very many, some of the neighbors are missed."""
    if len(points) < INDEXED_FROM:
        return nearest(points, points, count)
    import faiss

    index: Any = faiss.index_factory(points.shape[1], f"IVF{int(np.sqrt(len(points)))},Flat")
    index.cp.niter, index.nprobe = 5, _PROBED_CELLS
    index.train(points)
    index.add(points)
    indices = index.search(points, count)[1]
    short = np.flatnonzero(indices[:, -1] < 0)  # Their cells held too few.
    indices[short] = nearest(points, points[short], count)[1]
    return _measured(points, points, indices)


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(values, count - 1, axis=1)[:, :count]


def _measured(points: np.ndarray, queries: np.ndarray, indices: np.ndarray) -> Found:
    """From the differences themselves, since products round small distances away."""
    distances = np.empty(indices.shape, queries.dtype)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(start, start + _QUERIES_AT_ONCE)
        steps = points[indices[rows]] - queries[rows, None]
        distances[rows] = np.sqrt(np.einsum("ijk,ijk->ij", steps, steps))
    order = np.lexsort((indices, distances))
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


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
