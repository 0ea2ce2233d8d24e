"""Which labels are held out when, and how blends are scored without flattery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.encoders import View
from fewlabel.estimators.mixer import Mixer
from fewlabel.evaluation.folds import NEVER_HELD_OUT
from fewlabel.methods.geometry.scorers import Scorer

_FEWEST_CHECKED = 4


@dataclass(frozen=True)
class Split:
    """Masks over the labeled rows."""

    folds: frozenset[int]
    train: np.ndarray
    check: np.ndarray  # held out, and of a class that training still has


@dataclass(frozen=True)
class Candidate:
    name: str
    uses_pool: bool
    view: View
    scorer: Scorer  # fitted on all labels
    typical: np.ndarray  # its scores for some rows
    held_out: list[np.ndarray]  # for each split, its scores for the rows to check


class CrossValidation:
    """Each fold is held out alone, and again together with the next.

    The blend that predicts a fold learns its weights from the two pairs which that fold is in.
    So a row's label reaches nothing that predicts it, not even through the blend.
    """

    def __init__(self, labels: np.ndarray, folds: np.ndarray) -> None:
        self.labels, self.folds = labels, folds
        self.counts = np.bincount(labels)
        used = [int(fold) for fold in np.unique(folds) if fold != NEVER_HELD_OUT]
        singles = self._splits([{fold} for fold in used])
        pairs = [set(pair) for pair in zip(used, used[1:] + used[:1], strict=True)]
        self.checked = np.zeros(len(labels), dtype=bool)
        for split in singles:
            self.checked |= split.check
        self.is_possible = self.checked.sum() >= max(_FEWEST_CHECKED, len(labels) / 2)
        self.splits = singles + self._splits(pairs) if self.is_possible else []

    def _splits(self, held_out: list[set[int]]) -> list[Split]:
        splits = []
        for folds in held_out:
            train = ~np.isin(self.folds, list(folds))
            check = ~train & np.isin(self.labels, self.labels[train])
            if check.any() and len(np.unique(self.labels[train])) > 1:
                splits.append(Split(frozenset(folds), train, check))
        return splits

    def mixer(self, candidates: Sequence[Candidate]) -> Mixer:
        """The blend for the final model, from every fold's predictions."""
        singles = [(i, split.check) for i, split in enumerate(self.splits) if len(split.folds) == 1]
        scores, truth = self._gather(candidates, singles)
        typical = scores if len(truth) else [candidate.typical for candidate in candidates]
        return Mixer.fit(scores, truth, typical, self.counts)

    def predictions(self, candidates: Sequence[Candidate]) -> np.ndarray:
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
            own = [candidate.held_out[index] for candidate in candidates]
            typical = [np.vstack(both) for both in zip(scores, own, strict=True)]
            counts = np.bincount(self.labels[split.train], minlength=len(self.counts))
            mixer = Mixer.fit(scores, truth, typical, counts)
            predicted[split.check] = mixer.probabilities(own).argmax(axis=1)
        return predicted[self.checked]

    def _gather(
        self, candidates: Sequence[Candidate], parts: list[tuple[int, np.ndarray]]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each candidate's scores for the given rows of the given splits, and their classes."""
        none = np.empty((0, len(self.counts)))
        scores = [
            np.vstack([none, *(c.held_out[i][rows[self.splits[i].check]] for i, rows in parts)])
            for c in candidates
        ]
        return scores, np.concatenate([self.labels[:0], *(self.labels[rows] for _, rows in parts)])
