"""Which labeled rows are held out together."""

import numpy as np
from scipy import sparse

FOLDS = 5
NEVER_HELD_OUT = -1
_FEW_FOLDS, _MANY_LABELS, _MANY_A_CLASS = 3, 10_000, 100


def fold_count(labels: int, classes: int) -> int:
    """Fewer for so many labels that a model learns about as much from a part of them."""
    return _FEW_FOLDS if labels >= max(_MANY_LABELS, _MANY_A_CLASS * classes) else FOLDS


def tie_together(*keys: np.ndarray) -> np.ndarray:
    """Number the units of rows that are linked by an equal value in any of the keys."""
    rows = np.arange(len(keys[0]))
    links = sparse.csr_array((len(rows), len(rows)))
    for key in keys:
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(rows)), (rows, first[inverse])), shape=links.shape)
    return sparse.csgraph.connected_components(links, directed=False)[1]


def assign_folds(
    labels: np.ndarray, units: np.ndarray, seed: int, count: int = FOLDS
) -> np.ndarray:
    """A fold for each row. A unit stays whole, and each class is spread as evenly as it can be.

    A unit that is the only source of all its classes could never be predicted, so it always trains.
    """
    if len(labels) == 0:
        return labels
    members = sparse.csr_array((np.ones(len(labels)), (units, labels)))
    is_alone = (members > 0).sum(axis=0) == 1
    order = np.random.default_rng(seed).permutation(members.shape[0])
    order = order[np.argsort(-members.sum(axis=1)[order], kind="stable")]

    folds = np.full(members.shape[0], NEVER_HELD_OUT)
    filled, sizes = np.zeros((count, members.shape[1])), np.zeros(count)
    for unit in order:
        cells = slice(*members.indptr[unit : unit + 2])
        classes, counts = members.indices[cells], members.data[cells]
        if not is_alone[classes].all():
            folds[unit] = fold = np.lexsort((sizes, filled[:, classes] @ counts))[0]
            filled[fold, classes] += counts
            sizes[fold] += counts.sum()
    return folds[units]
