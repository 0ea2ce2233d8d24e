"""From members to decisions: the stacker, label shift and the threshold, for each split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.evaluation.label_shift import LabelShift, class_weights, is_random_sample
from fewlabel.evaluation.objective import decision_weights
from fewlabel.fitting.members import Member
from fewlabel.fitting.splits import NestedSplits, Split
from fewlabel.fitting.stacker import fit_stacker
from fewlabel.fitting.teachers.taught_problem import Taught
from fewlabel.model.objective import Objective
from fewlabel.model.scorers.base import spread_of
from fewlabel.model.stacked import Stacker

_RESAMPLED_ROWS = 2000
_PICKED_WEIGHT = 0.2  # in calibration: a row that was picked for being hard stands for few others


@dataclass(frozen=True)
class Stack:
    """The members that a split uses, with their stacker and decision weights."""

    members: list[Member]
    stacker: Stacker
    decision_weights: np.ndarray


@dataclass(frozen=True)
class Stacking:
    """Fits stacks. Each learns only from the labels that its split trains on.

    Attributes
    ----------
    shares : the classes' shares, if the user stated them.
    """

    splits: NestedSplits
    objective: Objective
    shares: np.ndarray | None
    _stackers: dict[tuple, Stacker] = field(default_factory=dict)
    _shifts: dict[tuple, LabelShift] = field(default_factory=dict)

    def stack(self, own: Sequence[Member], baseline: Sequence[Member], split: Split) -> Stack:
        """The stack of `own`. Without teachers or a `baseline`, it learns nothing from the pool."""
        own, judges = _used(own, split), share_judges(own, baseline, split)
        stacker, shift = self.stacker(own, split), self.label_shift(judges, split)
        weights = np.ones(self.splits.classes)
        if shift.strength > 0 or self.objective.metric == "f1":
            if judges:
                even = stacker.probabilities([member.pool_scores[split] for member in own])
            else:
                scores, rows = self._out_of_fold(own, split)
                copies = class_weights(shift.shares, self.splits.labels[rows]) * _RESAMPLED_ROWS
                even = stacker.probabilities(scores).repeat(np.rint(copies).astype(int), axis=0)
            weights = decision_weights(self.objective, even, shift)
        return Stack(own, replace(stacker, tilt=shift.prior), weights)

    def label_shift(self, members: Sequence[Member], split: Split) -> LabelShift:
        """Estimate class shares from the members' predictions, or without any from the labels."""
        if self.shares is not None:
            return LabelShift(self.shares)
        if (key := (split, *members)) not in self._shifts:
            counts = self.splits.counts(split.train & self.splits.at_random)
            out_of_fold = by_folds = pool = np.empty((0, len(counts)))
            if members := _used(members, split):
                scores, rows = self._out_of_fold(members, split)
                out_of_fold = self.stacker(members, split).probabilities(scores)
                out_of_fold = out_of_fold[self.splits.at_random[rows]]
                pool, *others = self.on_pool(members, split, [split, *self.splits.inner(split)])
                # The labels are compared with the pool as the same models see it.
                by_folds = np.mean(others or [pool], axis=0)
            guessed = self._guessed_counts(members, split)
            is_random = is_random_sample(counts, out_of_fold, by_folds)
            self._shifts[key] = LabelShift.estimate(counts, pool, is_random, guessed)
        return self._shifts[key]

    def predict(
        self, own: Sequence[Member], baseline: Sequence[Member] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The out-of-fold class and probabilities of each labeled row; zeros if it is unchecked."""
        probabilities = np.zeros((len(self.splits.labels), self.splits.classes))
        predicted = np.zeros(len(probabilities), int)
        for split in self.splits.inner(self.splits.whole):
            stack = self.stack(own, baseline, split)
            found = stack.stacker.probabilities([m.oof_scores[split] for m in stack.members])
            probabilities[split.check] = found
            predicted[split.check] = (found * stack.decision_weights).argmax(axis=1)
        return predicted, probabilities

    def even_out_of_fold(
        self, members: Sequence[Member], split: Split
    ) -> tuple[np.ndarray, np.ndarray]:
        """Under an even prior, the probabilities of the split's labels, and their positions."""
        scores, rows = self._out_of_fold(members := _used(members, split), split)
        return self.stacker(members, split).probabilities(scores), rows

    def on_pool(
        self, members: Sequence[Member], split: Split, models: Sequence[Split]
    ) -> list[np.ndarray]:
        """The pool sample's probabilities by each of the `models`, under the split's stacker."""
        stacker = self.stacker(members := _used(members, split), split)
        return [stacker.probabilities([m.pool_scores[each] for m in members]) for each in models]

    def stacker(self, members: Sequence[Member], split: Split) -> Stacker:
        """The temperatures and weights, for an even prior."""
        if (key := (split, *members)) not in self._stackers:
            scores, rows = self._out_of_fold(members, split)
            at_random = self.splits.at_random[rows]
            self._stackers[key] = fit_stacker(
                scores,
                self.splits.labels[rows],
                np.where(at_random, 1, _PICKED_WEIGHT),
                scores if len(rows) and at_random.all() else [m.oof_scores[split] for m in members],
                self.splits.counts(split.train),
                np.array([member.method.trust for member in members]),
                _usual_slope(members, split),
            )
        return self._stackers[key]

    def _guessed_counts(self, members: Sequence[Member], split: Split) -> np.ndarray | float:
        """What the members' trusted teachers say of the class shares, as counts of labels."""
        rows = np.flatnonzero(split.train & self.splits.at_random)
        teachers = members[-1].space.trusted(self.splits, split) if members else []
        return sum((each.class_counts(rows, self.splits.labels[rows]) for each in teachers), 0.0)

    def _out_of_fold(
        self, members: Sequence[Member], split: Split
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each member's scores for the labels that the split trains on, and their positions."""
        inner, none = self.splits.inner(split), np.empty((0, self.splits.classes))
        scores = [
            np.vstack([none, *(member.oof_scores[s][split.train[s.check]] for s in inner)])
            for member in members
        ]
        rows = [np.flatnonzero(each.check & split.train) for each in inner]
        return scores, np.concatenate([np.arange(0), *rows])


def share_judges(own: Sequence[Member], baseline: Sequence[Member], split: Split) -> list[Member]:
    """The members whose predictions give the class shares: a taught one, or else the baseline's.

    Methods that use the pool would split a large class.
    """
    taught = [m for m in own if isinstance(m.method, Taught) and split not in m.skipped_in]
    return [m for m in taught if not m.method.uses_pool] or list(baseline)


def _used(members: Sequence[Member], split: Split) -> list[Member]:
    return [member for member in members if split not in member.skipped_in] or list(members)


def _usual_slope(members: Sequence[Member], split: Split) -> float | None:
    """A prior for the inverse temperature from the pool, for fits with teachers and few labels."""
    for member in members:
        slope, pool = member.method.natural_slope, member.pool_scores[split]
        if slope and len(pool) and member.space.teachers:
            return slope * spread_of(pool)
    return None
