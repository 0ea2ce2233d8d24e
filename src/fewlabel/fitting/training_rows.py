"""Sorts a dataset's rows by the part that they play in a fit."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data import UNLABELED, Dataset, content_fingerprints, row_fingerprints
from fewlabel.evaluation.folds import tie_together

MOST_POOL_ROWS = 20_000
_MOST_POOL_SCORES = 2_000_000  # rows times classes


@dataclass(frozen=True)
class TrainingRows:
    """Positions of rows in a dataset."""

    labeled: np.ndarray
    units: np.ndarray  # equal for labeled rows that must be held out together
    at_random: np.ndarray  # a mask of those that no model chose, which alone can stand for the pool
    unlabeled: np.ndarray
    copies: int  # unlabeled rows that equal a labeled one
    pool: np.ndarray  # the unlabeled rows to learn from
    pool_sample: np.ndarray  # a sample of the unlabeled rows, to estimate class shares on

    @property
    def training(self) -> np.ndarray:
        """The labeled rows, and then the pool."""
        return np.r_[self.labeled, self.pool]

    @classmethod
    def of(cls, dataset: Dataset, most: int, seed: int) -> "TrainingRows":
        """Sort the rows of `dataset`, with at most `most` in the pool."""
        labeled, fingerprints = dataset.labeled, row_fingerprints(dataset.inputs)
        keys = [fingerprints[labeled], content_fingerprints(dataset.inputs.take(labeled))]
        if dataset.groups is not None:
            keys.append(dataset.groups[labeled])

        unlabeled = np.flatnonzero(dataset.labels == UNLABELED)
        # Copies stay out of the pool: they would be each other's only neighbors.
        new = unlabeled[~np.isin(fingerprints[unlabeled], keys[0])]
        copies, new = len(unlabeled) - len(new), new[~np.isin(new, dataset.foreign)]
        distinct = np.sort(without_copies(new, fingerprints))
        random, classes = np.random.default_rng(seed), len(dataset.classes)
        pool = np.sort(random.permutation(distinct)[:most])
        pool_sample = random.permutation(unlabeled)[: pool_sample_size(classes)]
        at_random = ~np.isin(labeled, dataset.picked)
        return cls(labeled, tie_together(*keys), at_random, unlabeled, copies, pool, pool_sample)

    def without(self, unread: np.ndarray, dataset: Dataset) -> "TrainingRows":
        """Drop the `unread` rows, whose texts are empty or whose pictures could not be read."""
        read = ~np.isin(self.labeled, unread)
        given, kept = dataset.counts(self.labeled), dataset.counts(self.labeled[read])
        if len(lost := dataset.classes[(given > 0) & (kept == 0)]):
            if dataset.inputs.images is None:
                raise FewLabelError(
                    f"Every labeled text of {listed(lost)} is empty. Label rows that have a text."
                )
            raise FewLabelError(
                f"No labeled picture of {listed(lost)} could be read. "
                "Check that the files exist and open, or label other pictures."
            )
        unlabeled, pool, pool_sample = (
            rows[~np.isin(rows, unread)] for rows in (self.unlabeled, self.pool, self.pool_sample)
        )
        labeled, units, at_random = (
            values[read] for values in (self.labeled, self.units, self.at_random)
        )
        units, copies = np.unique(units, return_inverse=True)[1], min(self.copies, len(unlabeled))
        return TrainingRows(labeled, units, at_random, unlabeled, copies, pool, pool_sample)


def usual_pool(classes: int) -> int:
    """The most unlabeled rows that a method on features learns from by default."""
    return min(MOST_POOL_ROWS, _MOST_POOL_SCORES // classes)


def pool_sample_size(classes: int) -> int:
    """The most unlabeled rows on which class shares are estimated."""
    return min(usual_pool(2 * classes), 1000 + 25 * classes)


def without_copies(rows: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
    """One row for each distinct fingerprint."""
    return rows[np.unique(fingerprints[rows], return_index=True)[1]]
