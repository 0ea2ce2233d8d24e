"""Which unlabeled rows are most worth a label."""

import warnings

import numpy as np

_SHORTLIST = 10  # rows for each one that is picked
_MOST_NOVEL_SHARE = 0.3
_DIMENSIONS = 64


def first_rows(vectors: np.ndarray, size: int, seed: int) -> np.ndarray:
    """With no label yet: the most typical row of each of `size` clusters."""
    return _central(vectors, np.arange(len(vectors)), size, seed)


def next_rows(
    vectors: np.ndarray,
    probabilities: np.ndarray,
    novelty: np.ndarray,
    counts: np.ndarray,
    size: int,
    seed: int,
) -> np.ndarray:
    """Typical rows of the regions where the model is torn, and of those that fit no class.

    `counts` are the labels that each class has.
    """
    novel = np.flatnonzero(novelty > 1)
    strangers = _central(
        vectors, novel, round(size * min(_MOST_NOVEL_SHARE, len(novel) / len(vectors))), seed
    )
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    # A class with few labels gets more rows onto the shortlist.
    certainty = np.log(first / np.maximum(second, 1e-30)) * np.sqrt(
        1 + counts[probabilities.argmax(axis=1)]
    )
    certainty[strangers] = np.inf
    left = min(size, len(vectors)) - len(strangers)
    listed = min(_SHORTLIST * left, len(vectors) - len(strangers))
    torn = np.argsort(certainty, kind="stable")[:listed]
    return np.r_[_central(vectors, torn, left, seed), strangers]


def clusters_of(vectors: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """The rows of each cluster from its center outward, the largest cluster first."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    points = vectors.astype(np.float32)
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct rows than clusters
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
