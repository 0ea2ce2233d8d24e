"""Nearest neighbors, and their vote.

The search is our own, on NumPy alone. FAISS brings an OpenMP runtime that crashes beside torch's on
macOS, and scikit-learn has no approximate search. Its k-means would start such a runtime too.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fewlabel.core.stored import stored
from fewlabel.model.feature_cache import FeatureCache, Map

# From here, an index saves seconds, and not just fractions: `benchmarks/scale.py neighbors`.
INDEXED_FROM = 15_000
_PROBED_CELLS = 8
_KMEANS_ROUNDS, _KMEANS_POINTS_PER_CELL = 5, 256
_QUERIES_AT_ONCE, _SCORES_AT_ONCE = 256, 2_000_000  # More scores would leave the CPU's cache.

Found = tuple[np.ndarray, np.ndarray]


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> Found:
    """Distances to each query's nearest points, closest first, and those points' indices."""
    return _measured(points, queries, _exact_search(points, queries, count))


def nearest_among(points: np.ndarray, count: int) -> Found:
    """The same for the points themselves. Among very many, some of the neighbors are missed."""
    if len(points) < INDEXED_FROM:
        return nearest(points, points, count)
    return _measured(points, points, _inverted_file_search(points, count))


def _exact_search(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """The indices of each query's nearest points, in no order.

    The nearest all lie in the `count` groups of points whose own nearest is closest. Finding those
    is one quick pass, where a heap would cost more than the matrix product does.
    """
    count = min(count, len(points))
    members = max(1, int(np.sqrt(len(points) / count)))
    groups = -(-len(points) // members)
    table = np.zeros((members * groups, points.shape[1] + 1), np.float32)
    table[: len(points)], table[len(points) :, -1] = _as_targets(points), 1e30

    step = int(np.clip(_SCORES_AT_ONCE // len(table), 16, _QUERIES_AT_ONCE))
    indices = np.empty((len(queries), count), np.intp)
    room = np.empty((min(step, len(queries)), len(table)), np.float32)
    for start in range(0, len(queries), step):
        some = _as_queries(queries[start : start + step])
        scores = np.matmul(some, table.T, out=room[: len(some)])
        if count == 1:
            indices[start : start + step, 0] = scores.argmin(axis=1)
            continue
        closest = scores.reshape(len(some), members, groups).min(axis=1)
        best = np.argpartition(closest, count - 1, axis=1)[:, :count]
        near = (best[:, None] + groups * np.arange(members)[:, None]).reshape(len(some), -1)
        chosen = _lowest(_along_rows(scores, near), count)
        indices[start : start + step] = _along_rows(near, chosen)
    return indices


def _inverted_file_search(points: np.ndarray, count: int) -> np.ndarray:
    """Like `_exact_search`, but each point looks only in the k-means cells nearest to it."""
    centers = kmeans(points, int(np.sqrt(len(points))))
    probed = nearest(centers, points, _PROBED_CELLS)[1]
    members, visitors = (_rows_by_cell(cells, len(centers)) for cells in (probed[:, :1], probed))
    queries = _as_queries(points)
    best_scores = np.full((len(points), count), np.inf, np.float32)
    best = np.full((len(points), count), -1, np.intp)
    for cell, rows in zip(members, visitors, strict=True):
        if len(cell) == 0:
            continue
        targets = _as_targets(points[cell])
        for some in np.array_split(rows, 1 + len(rows) * len(cell) // _SCORES_AT_ONCE):
            scores = np.hstack([best_scores[some], queries[some] @ targets.T])
            chosen = _lowest(scores, count)
            best_scores[some] = _along_rows(scores, chosen)
            earlier = _along_rows(best[some], np.minimum(chosen, count - 1))
            best[some] = np.where(chosen < count, earlier, cell[np.maximum(chosen - count, 0)])
    short = np.flatnonzero((best < 0).any(axis=1))  # Their cells held too few.
    best[short] = _exact_search(points, points[short], count)
    return best


def kmeans(points: np.ndarray, count: int, smallest: int = 1) -> np.ndarray:
    """Rough centers, from a few rounds of Lloyd's algorithm on a sample.

    A center is the mean of at least `smallest` points, or else of all.
    """
    sample = points[
        np.random.default_rng(0).permutation(len(points))[: count * _KMEANS_POINTS_PER_CELL]
    ]
    centers = sample[:count]
    for _ in range(_KMEANS_ROUNDS):
        cells = _rows_by_cell(_exact_search(centers, sample, 1), len(centers))
        cells = [rows for rows in cells if len(rows) >= smallest] or [np.arange(len(sample))]
        centers = np.array([sample[rows].mean(axis=0) for rows in cells])
    return centers


def _rows_by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` cells, the rows of `cells` that name it."""
    small = cells.astype(np.min_scalar_type(count))  # which NumPy sorts in linear time
    rows = np.argsort(small, axis=None, kind="stable") // cells.shape[1]
    return np.split(rows, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])


def _as_targets(points: np.ndarray) -> np.ndarray:
    """Rows [-p, |p|^2 / 2], whose dot product with a query [q, 1] ranks the points by distance."""
    return np.c_[-points, np.einsum("ij,ij->i", points, points) / 2].astype(np.float32, copy=False)


def _as_queries(points: np.ndarray) -> np.ndarray:
    return np.c_[points, np.ones(len(points), np.float32)].astype(np.float32, copy=False)


def _along_rows(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As `np.take_along_axis` for axis 1, in less than half its time."""
    return values.take(columns + _row_starts(values))


def _row_starts(values: np.ndarray) -> np.ndarray:
    return values.shape[1] * np.arange(len(values))[:, None]


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` lowest values, in no order."""
    # Partitioning values is several times as quick as partitioning their indices.
    limits = np.partition(values, count - 1, axis=1)[:, count - 1, None]
    found = np.flatnonzero(values <= limits)
    if len(found) != count * len(values):  # Some row has a tie for the last place.
        return np.argpartition(values, count - 1, axis=1)[:, :count]
    return found.reshape(-1, count) - _row_starts(values)


def _measured(points: np.ndarray, queries: np.ndarray, indices: np.ndarray) -> Found:
    """Exact distances to the points at `indices`, since dot products round small ones away."""
    distances = np.empty(indices.shape, queries.dtype)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(start, start + _QUERIES_AT_ONCE)
        steps = points[indices[rows]] - queries[rows, None]
        distances[rows] = np.sqrt(np.einsum("ijk,ijk->ij", steps, steps))
    order = np.lexsort((indices, distances))
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def weight_matrix(weights: np.ndarray, indices: np.ndarray, points: int) -> sparse.csr_array:
    """A sparse matrix with each row's `weights` in the columns at its `indices`."""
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

    def apply(self, rows: FeatureCache) -> sparse.csr_array:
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
