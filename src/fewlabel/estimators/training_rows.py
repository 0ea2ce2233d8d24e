"""Sorts a dataset's rows by the part that they play in a fit."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import UNLABELED, Dataset, content_fingerprints, row_fingerprints
from fewlabel.data.wording import listed
from fewlabel.evaluation.folds import tie_together

# Methods on features learn from a sample of a larger pool, since more rows add little.
MOST_POOL_ROWS = 20_000
_MOST_POOL_SCORES = 2_000_000  # rows times classes


@dataclass(frozen=True)
class TrainingRows:
    """Rows that could not be read are in none of these."""

    labeled: np.ndarray
    units: np.ndarray  # equal for labeled rows that must be held out together
    fingerprints: np.ndarray  # of the labeled rows
    fair: np.ndarray  # a mask of those that no model chose, which alone can stand for the pool
    unlabeled: np.ndarray
    copies: int  # unlabeled rows that equal a labeled one
    pool: np.ndarray  # the unlabeled rows to learn from
    probe: np.ndarray  # a sample of the unlabeled rows, to estimate class shares on

    @classmethod
    def of(
        cls, dataset: Dataset, readable: np.ndarray, seed: int, whole_pool: bool = False
    ) -> "TrainingRows":
        labeled = dataset.labeled[readable[dataset.labeled]]
        unread = np.setdiff1d(dataset.labels[dataset.labeled], dataset.labels[labeled])
        if len(lost := dataset.classes[unread]):
            raise FewLabelError(
                f"No labeled picture of {listed(lost)} could be read. "
                "Check that the files exist and open, or label other pictures."
            )
        fingerprints = row_fingerprints(dataset.inputs)
        keys = [fingerprints[labeled], content_fingerprints(dataset.inputs.take(labeled))]
        if dataset.groups is not None:
            keys.append(dataset.groups[labeled])

        unlabeled = np.flatnonzero(readable & (dataset.labels == UNLABELED))
        # Copies stay out of the pool: they would be each other's only neighbors.
        new = unlabeled[~np.isin(fingerprints[unlabeled], keys[0])]
        copies, new = len(unlabeled) - len(new), np.setdiff1d(new, dataset.foreign)
        distinct = np.sort(without_copies(new, fingerprints))
        most = min(MOST_POOL_ROWS, _MOST_POOL_SCORES // len(dataset.classes))
        random = np.random.default_rng(seed)
        pool = np.sort(random.permutation(distinct)[: None if whole_pool else most])
        probe = random.permutation(unlabeled)[: min(most, 1000 + 25 * len(dataset.classes))]
        fair = ~np.isin(labeled, dataset.picked)
        return cls(labeled, tie_together(*keys), keys[0], fair, unlabeled, copies, pool, probe)


def without_copies(rows: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
    return rows[np.unique(fingerprints[rows], return_index=True)[1]]
