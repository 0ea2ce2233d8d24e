"""Finds labeled rows that are near-duplicates of each other."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore
from fewlabel.encoders.preprocessor import timeless_vectors
from fewlabel.evaluation.folds import tie_together
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.model.scorers.neighbors import nearest, nearest_among

_NEIGHBORS = 10
# Near-duplicates are closer than this part of the distance to their usual neighbors.
_CLOSENESS = 0.4
_CHANCE = 0.02  # that a label has a neighbor so close without being a copy
# Without a pool, this part of the distance to labeled neighbors, which lie further, is usual.
_WITHOUT_POOL = 0.15


def without_near_duplicates(
    dataset: Dataset, rows: TrainingRows, encoded: FeatureStore, context: FitContext
) -> TrainingRows:
    """Keep one labeled row for each class in a group of near-duplicates, all in one fold.

    Further copies would only count the same evidence again.
    """
    groups = near_duplicate_groups(encoded, rows.labeled, rows.pool_sample, context.config.seed)
    keys = np.c_[groups, dataset.labels[rows.labeled]]
    kept = np.sort(np.unique(keys, axis=0, return_index=True)[1])
    if len(kept) < 0.9 * len(groups):
        context.notes.append(
            f"Near-duplicates count once, so {len(groups):,} labels count as {len(kept):,}."
        )
    units = (
        np.unique(tie_together(rows.units, groups)[kept], return_inverse=True)[1]
        if len(kept)
        else kept
    )
    return replace(rows, labeled=rows.labeled[kept], units=units, at_random=rows.at_random[kept])


def near_duplicate_groups(
    encoded: FeatureStore, labeled: np.ndarray, unlabeled: np.ndarray, seed: int
) -> np.ndarray:
    """A number for each `labeled` row that is equal for near-duplicates, whatever their dates.

    The `unlabeled` rows show how close unrelated rows come.
    """
    if len(labeled) < 2:
        return np.arange(len(labeled))
    vectors = timeless_vectors(encoded.take(np.r_[labeled, unlabeled]), seed)
    own, others = vectors[: len(labeled)], vectors[len(labeled) :]
    distances, neighbors = nearest_among(own, _NEIGHBORS)
    usual = _WITHOUT_POOL * distances[:, -1]
    if len(others) > _NEIGHBORS:
        around, closest = nearest(others, own, _NEIGHBORS)
        # Far from the pool, its own spacing is the better guide.
        spacing = nearest(others, others, _NEIGHBORS + 1)[0]
        usual = np.minimum(around[:, -1], spacing[closest[:, 0], -1])
        # In d dimensions, t**d of a row's neighbors are within t times their radius by chance.
        growth = np.median((spacing[:, -1] + 1e-9) / (spacing[:, _NEIGHBORS // 2] + 1e-9))
        neighbors_around = _NEIGHBORS * min(1, len(own) / len(others))
        by_chance = (_CHANCE / neighbors_around) ** np.log2(growth)
        usual *= min(1, by_chance / _CLOSENESS)
        if len(others) < len(own):  # Labels are denser than this sample, and closer by chance.
            usual = np.minimum(usual, distances[:, -1])
    rows, ranks = np.nonzero(distances < _CLOSENESS * np.minimum(usual[:, None], usual[neighbors]))
    links = sparse.csr_array((np.ones(len(rows)), (rows, neighbors[rows, ranks])), (len(own),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1]
