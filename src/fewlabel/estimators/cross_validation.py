"""Which labels are held out when, and how blends are scored without flattery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.encoders import View
from fewlabel.estimators.mixer import Mixer
from fewlabel.evaluation.folds import NEVER_HELD_OUT
from fewlabel.methods import FeatureMethod
from fewlabel.methods.geometry.scorers import Scorer

_FEWEST_CHECKED = 4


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


@dataclass(frozen=True)
class Candidate:
    name: str
    method: FeatureMethod
    view: View
    scorer: Scorer  # fitted on all labels
    typical: np.ndarray  # its scores for some of the rows that it learned from
    on_pool: np.ndarray  # and for the sample of unlabeled rows
    splits: list[SplitScores]


class CrossValidation:
    """Each fold is held out alone, and again together with the next.

    The blend that predicts a fold learns its weights from the two pairs which that fold is in.
    So a row's label reaches nothing that predicts it, not even through the blend.
    """

    def __init__(self, labels: np.ndarray, folds: np.ndarray, classes: int) -> None:
        self.labels, self.folds = labels, folds
        self.lacking = np.setdiff1d(np.arange(classes), labels)
        self.counts = np.maximum(np.bincount(labels, minlength=classes), 1)  # a name counts as one
        used = [int(fold) for fold in np.unique(folds) if fold != NEVER_HELD_OUT]
        singles = self._splits([{fold} for fold in used])
        pairs = [set(pair) for pair in zip(used, used[1:] + used[:1], strict=True)]
        self.checked = np.zeros(len(labels), dtype=bool)
        for split in singles:
            self.checked |= split.check
        enough = self.checked.sum() >= max(_FEWEST_CHECKED, len(labels) / 2)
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

    def mixer(self, candidates: Sequence[Candidate], pool_prior: bool = False) -> Mixer:
        """The blend for the final model, with the prior of the labels or of the pool."""
        scores, truth = self.held_out(candidates)
        typical = scores if len(truth) else [candidate.typical for candidate in candidates]
        mixer = Mixer.fit(scores, truth, typical, self.counts, _trust(candidates))
        return mixer.with_pool_prior([c.on_pool for c in candidates]) if pool_prior else mixer

    def predictions(self, candidates: Sequence[Candidate], pool_prior: bool = False) -> np.ndarray:
        """The blend's class for each checked row."""
        predicted = np.zeros(len(self.labels), dtype=int)
        for index, split in enumerate(self.splits):
            if len(split.folds) > 1:
                continue
            inner = [
                (other, pair.check & split.train)
                for other, pair in enumerate(self.splits)
                if pair.folds > split.folds
            ]
            scores, truth = self._gather(candidates, inner)
            own = [candidate.splits[index].held_out for candidate in candidates]
            typical = [np.vstack(both) for both in zip(scores, own, strict=True)]
            counts = np.bincount(self.labels[split.train], minlength=len(self.counts))
            counts[self.lacking] = 1
            mixer = Mixer.fit(scores, truth, typical, counts, _trust(candidates))
            if pool_prior:
                mixer = mixer.with_pool_prior([c.splits[index].on_pool for c in candidates])
            predicted[split.check] = mixer.probabilities(own).argmax(axis=1)
        return predicted[self.checked]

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


def _trust(candidates: Sequence[Candidate]) -> np.ndarray:
    return np.array([candidate.method.trust for candidate in candidates])
