"""Which labels are held out when, and how blends are scored without flattery."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.encoders import Preprocessor
from fewlabel.evaluation.folds import NEVER_HELD_OUT
from fewlabel.evaluation.label_shift import LabelShift, class_weights, is_random_sample
from fewlabel.evaluation.objective import Objective
from fewlabel.methods import FeatureMethod
from fewlabel.model.scorers.base import Scorer, spread_of
from fewlabel.model.stacker import Stacker

FEWEST_CHECKED = 4
_RESAMPLED_ROWS = 2000
_PICKED_WORTH = 0.2  # in calibration: a row that was picked for being hard stands for few others


@dataclass(frozen=True)
class Split:
    """Masks over the labeled rows."""

    folds: frozenset[int]
    train: np.ndarray
    check: np.ndarray  # held out, and of a class that training still has


@dataclass(frozen=True)
class SplitScores:
    held_out: np.ndarray  # for the rows to check
    on_pool: np.ndarray  # for a sample of the unlabeled rows; empty if it is not needed


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    method: FeatureMethod
    view: Preprocessor
    scorer: Scorer  # fitted on all labels
    typical: np.ndarray  # its scores for some of the rows that it learned from
    on_pool: np.ndarray  # and for the sample of unlabeled rows
    splits: list[SplitScores]
    seconds_a_row: float = 0.0  # to score one, beyond what earlier candidates computed
    skipped_in: frozenset[int | None] = frozenset()  # splits whose own labels decided against it


@dataclass(frozen=True)
class Stack:
    """The candidates' weights and the decision rule, from all labels or from a split's."""

    candidates: list[Member]
    mixer: Stacker
    decision_weights: np.ndarray


class NestedSplits:
    """Each fold is held out alone, and again together with the next.

    The blend that predicts a fold learns its weights from the two pairs which that fold is in.
    So a row's label reaches nothing that predicts it, not even through the blend.
    """

    def __init__(
        self,
        labels: np.ndarray,
        folds: np.ndarray,
        fair: np.ndarray,
        classes: int,
        shares: np.ndarray | None,
        objective: Objective,
        has_names: bool = False,
    ) -> None:
        """`fair` marks the labels that no model picked. `shares` are those that the user stated."""
        self.labels, self.folds, self.fair = labels, folds, fair
        self.shares, self.objective = shares, objective
        self.has_names = has_names
        self._mixers: dict[tuple, Stacker] = {}
        self._shifts: dict[tuple, LabelShift] = {}
        self.lacking = np.setdiff1d(np.arange(classes), labels)
        self.counts = np.maximum(np.bincount(labels, minlength=classes), 1)  # a name counts as one
        used = [int(fold) for fold in np.unique(folds) if fold != NEVER_HELD_OUT]
        singles = self._splits([{fold} for fold in used])
        pairs = [set(pair) for pair in zip(used, used[1:] + used[:1], strict=True)]
        self.checked = np.zeros(len(labels), dtype=bool)
        for split in singles:
            self.checked |= split.check
        enough = self.checked.sum() >= max(FEWEST_CHECKED, len(labels) / 2)
        self.is_possible = bool(enough) and len(np.unique(labels[self.checked])) > 1
        self.splits = singles + self._splits(pairs) if self.is_possible else []

    def _splits(self, held_out: list[set[int]]) -> list[Split]:
        splits = []
        for folds in held_out:
            train = ~np.isin(self.folds, list(folds))
            check = ~train & np.isin(self.labels, self.labels[train])
            if check.any() and len(np.unique(self.labels[train])) > 1:
                splits.append(Split(frozenset(folds), train, check))
        return splits

    def stack(
        self, own: Sequence[Member], baseline: Sequence[Member], index: int | None = None
    ) -> Stack:
        """From all labels, or from those that split `index` trains on.

        Without a `baseline`, nothing is learned from the pool. With one, the class shares are
        estimated from its predictions, since methods that use the pool split a large class.
        """
        own = _used(own, index)
        mixer = self._mixer(own, index)
        shift = self.label_shift(baseline, index)
        weights = np.ones(len(self.counts))
        if shift.strength > 0 or self.objective.metric == "f1":
            if baseline:
                even = mixer.probabilities(_on_pool(own, index))
            else:
                scores, rows = self._out_of_fold(own, index)
                truth = self.labels[rows]
                copies = np.rint(class_weights(shift.shares, truth) * _RESAMPLED_ROWS).astype(int)
                even = mixer.probabilities(scores).repeat(copies, axis=0)
            weights = self.objective.decision_weights(even, shift)
        return Stack(own, replace(mixer, tilt=shift.prior), weights)

    def label_shift(self, candidates: Sequence[Member], index: int | None = None) -> LabelShift:
        """By these candidates' predictions for the pool. With none, by the labels alone."""
        if self.shares is not None:
            return LabelShift(self.shares)
        if (key := (index, *candidates)) not in self._shifts:
            counts = np.bincount(
                self.labels[self._train(index) & self.fair], None, len(self.counts)
            )
            out_of_fold = by_folds = pool = np.empty((0, len(counts)))
            if candidates := _used(candidates, index):
                mixer, inner = self._mixer(candidates, index), self._inner_splits(index)
                out_of_fold = mixer.probabilities(
                    self._out_of_fold(candidates, index, self.fair)[0]
                )
                pool = by_folds = mixer.probabilities(_on_pool(candidates, index))
                if inner and len(pool):  # as the models see it that predicted those labels
                    by_folds = np.mean(
                        [mixer.probabilities(_on_pool(candidates, i)) for i in inner], 0
                    )
            is_random = is_random_sample(counts, out_of_fold, by_folds)
            self._shifts[key] = LabelShift.estimate(counts, pool, is_random)
        return self._shifts[key]

    def predict(
        self, own: Sequence[Member], baseline: Sequence[Member] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The out-of-fold class and probabilities of each checked row."""
        probabilities = np.zeros((len(self.labels), len(self.counts)))
        predicted = np.zeros(len(self.labels), int)
        for index in self._inner_splits(None):
            stack, rows = self.stack(own, baseline, index), self.splits[index].check
            scores = [candidate.splits[index].held_out for candidate in stack.candidates]
            probabilities[rows] = stack.mixer.probabilities(scores)
            predicted[rows] = (probabilities[rows] * stack.decision_weights).argmax(axis=1)
        return predicted[self.checked], probabilities[self.checked]

    def margins(self, candidates: Sequence[Member]) -> tuple[np.ndarray, np.ndarray]:
        """How clear the checked rows are, and the pool's rows, to models that saw neither."""
        mixer = self._mixer(candidates := _used(candidates, None), None)
        own, pool = np.zeros(len(self.labels)), []
        for index in self._inner_splits(None):
            held_out = [candidate.splits[index].held_out for candidate in candidates]
            own[self.splits[index].check] = _margins(mixer.probabilities(held_out))
            pool.append(_margins(mixer.probabilities(_on_pool(candidates, index))))
        return own[self.checked], np.concatenate(pool)

    def splits_scoring_below(
        self, candidates: Sequence[Member], accuracy: float
    ) -> dict[int | None, bool]:
        """For all labels and for each fold's training labels, whether these candidates do."""
        found = {}
        for index in (None, *self._inner_splits(None)):
            scores, rows = self._out_of_fold(candidates, index)
            truth = self.labels[rows]
            right = self._mixer(candidates, index).probabilities(scores).argmax(axis=1) == truth
            found[index] = bool(right.sum() < accuracy * len(right))
        return found

    def _train(self, index: int | None) -> np.ndarray:
        return np.ones(len(self.labels), bool) if index is None else self.splits[index].train

    def _inner_splits(self, index: int | None) -> list[int]:
        """The splits that hold out one more fold."""
        outer = frozenset() if index is None else self.splits[index].folds
        return [
            inner
            for inner, split in enumerate(self.splits)
            if split.folds > outer and len(split.folds) == len(outer) + 1
        ]

    def _out_of_fold(
        self, candidates: Sequence[Member], index: int | None, among: np.ndarray | bool = True
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each candidate's scores for the split's training labels, and their positions."""
        wanted = self._train(index) & among
        inner = {i: self.splits[i].check for i in self._inner_splits(index)}
        none = np.empty((0, len(self.counts)))
        scores = [
            np.vstack([none, *(c.splits[i].held_out[wanted[rows]] for i, rows in inner.items())])
            for c in candidates
        ]
        rows = [np.flatnonzero(rows & wanted) for rows in inner.values()]
        return scores, np.concatenate([np.arange(0), *rows])

    def _usual_slope(self, candidates: Sequence[Member], index: int | None) -> float | None:
        """With class names there may be no label to calibrate on, so the pool sets the prior."""
        for candidate, pool in zip(candidates, _on_pool(candidates, index), strict=True):
            if self.has_names and candidate.method.natural_slope and len(pool):
                return candidate.method.natural_slope * spread_of(pool)
        return None

    def _mixer(self, candidates: Sequence[Member], index: int | None) -> Stacker:
        """The temperatures and weights, for an even prior."""
        if (key := (index, *candidates)) not in self._mixers:
            scores, rows = self._out_of_fold(candidates, index)
            truth, worth = self.labels[rows], np.where(self.fair[rows], 1, _PICKED_WORTH)
            typical = [c.typical if index is None else c.splits[index].held_out for c in candidates]
            if len(rows) and self.fair[rows].all():
                typical = scores
            counts = np.bincount(self.labels[self._train(index)], minlength=len(self.counts))
            trust = np.array([candidate.method.trust for candidate in candidates])
            self._mixers[key] = Stacker.fit(
                scores, truth, worth, typical, counts, trust, self._usual_slope(candidates, index)
            )
        return self._mixers[key]


def _used(candidates: Sequence[Member], index: int | None) -> list[Member]:
    return [c for c in candidates if index not in c.skipped_in] or list(candidates)


def _on_pool(candidates: Sequence[Member], index: int | None) -> list[np.ndarray]:
    return [c.on_pool if index is None else c.splits[index].on_pool for c in candidates]


def _margins(probabilities: np.ndarray) -> np.ndarray:
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return first - second
