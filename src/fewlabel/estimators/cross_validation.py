"""Which labels are held out when, and how blends are scored without flattery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fewlabel.encoders import View
from fewlabel.estimators.mixer import Mixer
from fewlabel.evaluation.folds import NEVER_HELD_OUT
from fewlabel.evaluation.shares import Skew
from fewlabel.methods import FeatureMethod
from fewlabel.methods.geometry.scorers import Scorer

FEWEST_CHECKED = 4
_LEAN_IF_SKEWED, _LEAN_IF_FOREIGN = 0.5, 0.3


@dataclass(frozen=True)
class Split:
    """Masks over the labeled rows."""

    folds: frozenset[int]
    train: np.ndarray
    check: np.ndarray  # held out, and of a class that training still has


@dataclass(frozen=True)
class SplitScores:
    held_out: np.ndarray  # for the rows to check
    on_pool: np.ndarray  # for a sample of the unlabeled rows; empty for a pair of folds


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    method: FeatureMethod
    view: View
    scorer: Scorer  # fitted on all labels
    typical: np.ndarray  # its scores for some of the rows that it learned from
    on_pool: np.ndarray  # and for the sample of unlabeled rows
    splits: list[SplitScores]
    seconds_a_row: float = 0.0  # to score one, beyond what earlier candidates computed


@dataclass(frozen=True, eq=False)
class Guide:
    """Methods that use the pool split a large class, and are drawn to foreign rows.

    The baseline does neither, so on such a pool a blend leans on it, and takes its class shares.
    """

    baseline: list[Candidate]
    has_foreign: bool
    sets_shares: bool


class CrossValidation:
    """Each fold is held out alone, and again together with the next.

    The blend that predicts a fold learns its weights from the two pairs which that fold is in.
    So a row's label reaches nothing that predicts it, not even through the blend.
    """

    def __init__(
        self, labels: np.ndarray, folds: np.ndarray, classes: int, shares: np.ndarray | None = None
    ) -> None:
        """`shares` are those that the user stated, which every blend then takes as its prior."""
        self.labels, self.folds, self.shares = labels, folds, shares
        self._mixers: dict[tuple, Mixer] = {}
        self._skews: dict[tuple, Skew] = {}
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

    def held_out(self, candidates: Sequence[Candidate]) -> tuple[list[np.ndarray], np.ndarray]:
        """Each candidate's scores for all checked rows, and those rows' classes."""
        singles = [(i, split.check) for i, split in enumerate(self.splits) if len(split.folds) == 1]
        return self._gather(candidates, singles)

    def mixer(self, candidates: Sequence[Candidate], guide: Guide | None = None) -> Mixer:
        """The blend for the final model."""
        return self._adapted(candidates, guide, None)

    def predictions(
        self, candidates: Sequence[Candidate], guide: Guide | None = None
    ) -> np.ndarray:
        """The blend's class for each checked row."""
        return self._checked(candidates, partial(self._adapted, candidates, guide)).argmax(axis=1)

    def probabilities(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """For each checked row, under the labels' own prior."""
        return self._checked(candidates, partial(self._plain, candidates))

    def even_on_pool(self, candidates: Sequence[Candidate], index: int | None = None) -> np.ndarray:
        """What the blend makes of the pool if it takes all classes as equally common."""
        mixer = self._plain(candidates, index).with_even_prior()
        return mixer.probabilities(_on_pool(candidates, index))

    def _checked(
        self, candidates: Sequence[Candidate], mixer_of: Callable[[int], Mixer]
    ) -> np.ndarray:
        predicted = np.zeros((len(self.labels), len(self.counts)))
        for index, split in enumerate(self.splits):
            if len(split.folds) == 1:
                scores = [candidate.splits[index].held_out for candidate in candidates]
                predicted[split.check] = mixer_of(index).probabilities(scores)
        return predicted[self.checked]

    def _plain(self, candidates: Sequence[Candidate], index: int | None) -> Mixer:
        """From the labels alone: all of them, or those that split `index` trains on."""
        if (key := (index, *candidates)) in self._mixers:
            return self._mixers[key]
        if index is None:
            scores, truth = self.held_out(candidates)
            typical = scores if len(truth) else [candidate.typical for candidate in candidates]
        else:
            split = self.splits[index]
            inner = [
                (other, pair.check & split.train)
                for other, pair in enumerate(self.splits)
                if pair.folds > split.folds
            ]
            scores, truth = self._gather(candidates, inner)
            own = [candidate.splits[index].held_out for candidate in candidates]
            typical = [np.vstack(both) for both in zip(scores, own, strict=True)]
        trust = np.array([candidate.method.trust for candidate in candidates])
        self._mixers[key] = Mixer.fit(scores, truth, typical, self._counts(index), trust)
        return self._mixers[key]

    def _counts(self, index: int | None) -> np.ndarray:
        if index is None:
            return self.counts
        counts = np.bincount(self.labels[self.splits[index].train], minlength=len(self.counts))
        counts[self.lacking] = 1
        return counts

    def _adapted(
        self, candidates: Sequence[Candidate], guide: Guide | None, index: int | None
    ) -> Mixer:
        mixer = self._plain(candidates, index)
        if self.shares is not None:
            mixer = replace(mixer, prior=self.shares)
        if guide is None:
            return mixer
        if (key := (guide, index)) not in self._skews:
            self._skews[key] = Skew.of(
                self.even_on_pool(guide.baseline, index), self._counts(index)
            )
        skew = self._skews[key]
        if set(guide.baseline) <= set(candidates):
            weights = dict(
                zip(guide.baseline, self._plain(guide.baseline, index).weights, strict=True)
            )
            lean = max(_LEAN_IF_SKEWED * skew.evidence, _LEAN_IF_FOREIGN * guide.has_foreign)
            mixer = mixer.leaning_to(np.array([weights.get(c, 0) for c in candidates]), lean)
        if self.shares is not None or not guide.sets_shares:
            return mixer
        mixer = mixer.with_even_prior()
        if skew.evidence == 0:
            return mixer
        return replace(mixer, tilt=skew.tilt(mixer.probabilities(_on_pool(candidates, index))))

    def _gather(
        self, candidates: Sequence[Candidate], parts: list[tuple[int, np.ndarray]]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each candidate's scores for the given rows of the given splits, and their classes."""
        none = np.empty((0, len(self.counts)))
        scores = [
            np.vstack(
                [none, *(c.splits[i].held_out[rows[self.splits[i].check]] for i, rows in parts)]
            )
            for c in candidates
        ]
        return scores, np.concatenate([self.labels[:0], *(self.labels[rows] for _, rows in parts)])


def _on_pool(candidates: Sequence[Candidate], index: int | None) -> list[np.ndarray]:
    return [c.on_pool if index is None else c.splits[index].on_pool for c in candidates]
