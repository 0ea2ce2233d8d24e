"""Finds more rows of a rare class."""

import numpy as np
import scipy

_NEAR = 0.2  # of the usual distance between two rows
_SHORTLIST = 10  # times the rows that are wanted
_SAMPLE = 300


def likeliest_rows(vectors: np.ndarray, probabilities: np.ndarray, size: int) -> np.ndarray:
    """Return the `size` rows with the highest probability of a class, without near-copies.

    A near-copy of a picked row would teach nothing new, so it is taken only if no other is left.
    """
    shortlist = np.argsort(-probabilities, kind="stable")[: size * _SHORTLIST]
    if len(shortlist) <= size:
        return shortlist
    radius = _NEAR * np.median(
        scipy.spatial.distance.pdist(vectors[:: max(1, len(vectors) // _SAMPLE)])
    )
    points, is_free = vectors[shortlist].astype(float), np.ones(len(shortlist), bool)
    picked: list[int] = []
    while len(picked) < size and is_free.any():
        picked.append(best := int(is_free.argmax()))
        is_free &= scipy.spatial.distance.cdist(points[[best]], points)[0] > radius
    return shortlist[np.r_[picked, np.setdiff1d(np.arange(len(shortlist)), picked)][:size]]
