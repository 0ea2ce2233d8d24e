"""Ridge regression of all labels at once, with exact leave-one-out scores."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

_PENALTIES = np.array([0.03, 0.3, 1.0, 3.0, 10.0, 30.0])  # for rows of length 1


@dataclass(frozen=True)
class Member:
    """Linear scores for each label.

    Attributes
    ----------
    weights : shape (features, labels).
    oof_scores : of the labeled rows, each made without that row's own labels.
    """

    weights: np.ndarray
    oof_scores: np.ndarray


def decomposed(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors and the squared singular values, by the smaller Gram matrix."""
    x = vectors.astype(np.float64)
    is_wide = len(x) <= x.shape[1]
    squares, directions = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    squares, directions = squares[squares > 1e-6], directions[:, squares > 1e-6]
    return directions if is_wide else x @ directions / np.sqrt(squares), squares


def ridge(vectors: np.ndarray, targets: np.ndarray) -> Member:
    """Regress the targets on the vectors, and drop the intercept. NaN is an unknown target.

    One decomposition serves all labels that are known on the same rows, and all penalties, of which
    the leave-one-out error picks one. scikit-learn's `RidgeCV` takes no unknown targets.
    """
    weights, scores = np.zeros((vectors.shape[1], targets.shape[1])), np.zeros(targets.shape)
    by_known_rows = defaultdict(list)
    for label, column in enumerate(targets.T):
        by_known_rows[np.isnan(column).tobytes()].append(label)
    for labels in by_known_rows.values():
        if (known := ~np.isnan(targets[:, labels[0]])).sum() < 2:
            continue
        x, y = vectors[known], targets[np.ix_(known, labels)].astype(np.float64)
        center = x.mean(axis=0)
        x, y = x - center, y - y.mean(axis=0)
        left, squares = decomposed(x)
        projected = left.T @ y
        errors = [
            (y - (left * kept) @ projected) / (1 - 1 / len(y) - left**2 @ kept)[:, None]
            for kept in squares / (squares + _PENALTIES[:, None])
        ]
        best = int(np.argmin([np.sum(each**2) for each in errors]))
        weights[:, labels] = x.T @ ((left / (squares + _PENALTIES[best])) @ projected)
        scores[:, labels] = vectors @ weights[:, labels]
        # Less the intercept, which leaving a row out moves away from that row's own label.
        scores[np.ix_(known, labels)] = (
            y - errors[best] + y / (len(y) - 1) + center @ weights[:, labels]
        )
    return Member(weights, scores)
