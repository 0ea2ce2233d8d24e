"""Active learning: which unlabeled rows are most worth a label."""

import warnings

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from fewlabel.methods.geometry.space import Space
from fewlabel.model.predictions import Predictions

_NEIGHBORS, _MOST_REACH = 15, 60  # The latter is how many rows one label settles.
_MOST_NOVEL_SHARE = 0.3
_DIMENSIONS = 64
# With so few labels, typical rows teach more than uncertain ones (Hacohen et al., 2022).
_LOW_BUDGET = 40


def first_rows(vectors: np.ndarray, size: int, seed: int) -> np.ndarray:
    """With no label yet: the most typical row of each of `size` clusters."""
    return _central(vectors, np.arange(len(vectors)), size, seed)


def next_rows(
    vectors: np.ndarray,
    predictions: Predictions,
    counts: np.ndarray,
    size: int,
    seed: int,
    labeled: np.ndarray | None = None,
) -> np.ndarray:
    """Typical rows of the regions where the model is torn, and of those that fit no class.

    `counts` are the labels that each class has. Given the `labeled` rows' vectors, a low budget
    goes to the typical rows of clusters that have no label yet.
    """
    if labeled is not None and len(labeled) + size <= _LOW_BUDGET and size < len(vectors):
        clusters = clusters_of(np.vstack([vectors, labeled]), len(labeled) + size, seed)
        picked = [rows[0] for rows in clusters if rows.max() < len(vectors)][:size]
        return np.r_[np.array(picked, int), np.setdiff1d(np.arange(len(vectors)), picked)][:size]
    novel = np.flatnonzero(predictions.novelty > 1)
    strangers = _central(
        vectors, novel, round(size * min(_MOST_NOVEL_SHARE, len(novel) / len(vectors))), seed
    )
    doubt = predictions.doubt(counts)
    known = np.setdiff1d(np.arange(len(vectors)), novel)
    left = size - len(strangers)
    if left < len(known):
        known = known[_covering(vectors[known], doubt[known], left, len(counts), seed)]
    return np.r_[known, strangers, np.setdiff1d(novel, strangers)][:size]


def _covering(
    vectors: np.ndarray, doubt: np.ndarray, size: int, classes: int, seed: int
) -> list[int]:
    """Each pick is the doubtful row with the most doubt around it, which it then settles."""
    if size == 0:
        return []
    graph = Space(vectors, seed).graph(_NEIGHBORS, 1.0)[0]
    walk = sparse.csr_array(graph.weights / graph.root_degrees**2)
    reach = min(_MOST_REACH, len(doubt) // (10 * classes) + 5, len(doubt))
    picked: list[int] = []
    for _ in range(size):
        gains = walk.T @ (doubt + walk.T @ doubt) * np.sqrt(doubt)
        gains[picked] = -1
        picked.append(int(gains.argmax()))
        near = walk @ (walk @ (np.arange(len(doubt)) == picked[-1]))
        near += walk @ near
        doubt = doubt * np.exp(-near / max(np.partition(near, -reach)[-reach], 1e-9))
    return picked


def clusters_of(vectors: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """The rows of each cluster from its center outward, the largest cluster first."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    points = vectors.astype(np.float32)
    # It warns of too few distinct rows. On macOS, its OpenMP threads can clash with torch's.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "openmp"):
        if min(points.shape) > _DIMENSIONS:
            points = PCA(_DIMENSIONS, random_state=seed).fit_transform(points)
        fitted = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(points)
    members = fitted.labels_
    order = np.argsort(np.linalg.norm(points - fitted.cluster_centers_[members], axis=1))
    return sorted((order[members[order] == k] for k in np.unique(members)), key=len, reverse=True)


def _central(vectors: np.ndarray, rows: np.ndarray, size: int, seed: int) -> np.ndarray:
    if size >= len(rows) or size == 0:
        return rows[:size]
    picked = rows[[cluster[0] for cluster in clusters_of(vectors[rows], size, seed)]]
    return np.r_[picked, np.setdiff1d(rows, picked)][:size]
