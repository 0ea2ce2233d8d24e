"""The nested cross-validation splits of the labeled rows."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.evaluation.folds import NEVER_HELD_OUT

FEWEST_CHECKED = 4
MOST_CHECKED_SCORES = 4_000_000  # labels times classes


@dataclass(frozen=True, eq=False)
class Split:
    """Masks over the labeled rows."""

    folds: frozenset[int]  # those held out
    train: np.ndarray
    check: np.ndarray  # held out, and of a class that training still has


class NestedSplits:
    """Each fold is held out alone, and again together with the next.

    The stacker that predicts a fold learns from the two pairs that the fold is in. So a row's
    label reaches nothing that predicts it, not even through the stacker. The model itself needs no
    pairs, so they are left out unless `nested` is set.

    Attributes
    ----------
    at_random : a mask of the labels that active learning did not pick.
    whole : the split that trains on all labels.
    splits : the others; none if cross-validation is not possible.
    checked : a mask of the labels that are predicted out of fold. If labels and classes are both
        many, these are a sample.
    spared : for such a sample, a mask of the classes that could have been in it.
    lacking : the classes that have no label.
    """

    def __init__(
        self,
        labels: np.ndarray,
        folds: np.ndarray,
        at_random: np.ndarray,
        classes: int,
        nested: bool,
    ):
        self.labels, self.folds, self.at_random, self.classes = labels, folds, at_random, classes
        self.lacking = np.setdiff1d(np.arange(classes), labels)
        self.whole = Split(frozenset(), np.ones(len(labels), bool), np.zeros(len(labels), bool))
        used = [int(fold) for fold in np.unique(folds) if fold != NEVER_HELD_OUT]
        singles = self._splits([{fold} for fold in used])
        pairs = [set(pair) for pair in zip(used, used[1:] + used[:1], strict=True) if nested]
        self.checked = np.any([self.whole.check, *(split.check for split in singles)], axis=0)
        enough = self.checked.sum() >= max(FEWEST_CHECKED, len(labels) / 2)
        self.is_possible = bool(enough) and len(np.unique(labels[self.checked])) > 1
        self.splits = singles + self._splits(pairs) if self.is_possible else []
        self.spared: np.ndarray | None = None
        if (most := MOST_CHECKED_SCORES // classes) < len(labels):
            is_sampled = np.random.default_rng(0).permutation(len(labels)) < most
            self.spared = self.counts(self.checked & at_random) > 0
            self.checked &= is_sampled
            self.splits = [replace(split, check=split.check & is_sampled) for split in self.splits]

    def inner(self, outer: Split) -> list[Split]:
        """The splits that hold out one more fold than `outer`."""
        size = len(outer.folds) + 1
        return [s for s in self.splits if s.folds > outer.folds and len(s.folds) == size]

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """The labels of each class among these rows."""
        return np.bincount(self.labels[rows], minlength=self.classes)

    def _splits(self, held_out: list[set[int]]) -> list[Split]:
        splits = []
        for folds in held_out:
            train = ~np.isin(self.folds, list(folds))
            check = ~train & np.isin(self.labels, self.labels[train])
            if check.any() and len(np.unique(self.labels[train])) > 1:
                splits.append(Split(frozenset(folds), train, check))
        return splits
