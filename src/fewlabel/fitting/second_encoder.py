"""Lets the labels decide whether a second encoder joins the first, before it reads the pool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core import progress
from fewlabel.core.matrices import one_hot
from fewlabel.data import Dataset
from fewlabel.encoders import Encoder, FeatureBlock, FeatureStore, encode, readable_rows
from fewlabel.encoders.preprocessor import timeless_vectors
from fewlabel.fitting.splits import NestedSplits, Split
from fewlabel.fitting.training_rows import TrainingRows

FEWEST_LABELS = 100  # Fewer could hardly show a gain, so they are not worth a download.
_MOST_LABELS = 1000
_PENALTY = 0.3
_SOFTNESS = 0.5  # the margin, in standard deviations, from which a row counts as plainly right
_STANDARD_ERRORS = 3.0  # A doubtful gain is not worth twice the time.
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Dissent:
    """The splits whose own labels decide otherwise than all labels do, and their features."""

    splits: list[Split]
    encoded: FeatureStore


@dataclass(frozen=True)
class SecondEncoder:
    """An encoder on trial, and whether all labels together keep it."""

    encoder: Encoder
    is_kept: bool

    @classmethod
    def tried(cls, encoder: Encoder, first: Sequence[Encoder], dataset: Dataset) -> "SecondEncoder":
        """Decide on the labeled rows alone."""
        rows = _sample(dataset.labeled)
        with progress.hidden():
            blocks = [encode(each, dataset.inputs.take(rows)) for each in (first, [encoder])]
        return cls(encoder, pays(blocks[0], blocks[1], dataset.labels[rows]))

    @property
    def note(self) -> str:
        """What the report says of the decision."""
        if self.is_kept:
            return f"A second encoder, {self.encoder.label}, helps on held-out labels, and is used."
        return f"A second encoder, {self.encoder.label}, was tried on the labels and left out."

    def dissent(
        self, first: FeatureStore, rows: TrainingRows, splits: NestedSplits
    ) -> Dissent | None:
        """Let each split decide by its own training labels, so that no estimate gains by luck."""

        def keeps(split: Split) -> bool:
            some = _sample(np.flatnonzero(split.train))
            labeled = rows.labeled[some]
            return pays(first.take(labeled), second.take(labeled), splits.labels[some])

        with progress.hidden():
            second = FeatureStore.with_rows([self.encoder], first.inputs, rows.labeled)
            if not (others := [split for split in splits.splits if keeps(split) != self.is_kept]):
                return None
            if self.is_kept:
                return Dissent(others, first)
            # They make do with a sample of the pool, since only they need it encoded.
            encoders, sample = (
                [*first.encoders, self.encoder],
                np.r_[rows.labeled, rows.pool_sample],
            )
            return Dissent(others, FeatureStore.with_rows(encoders, first.inputs, sample))


def pays(first: Sequence[FeatureBlock], second: Sequence[FeatureBlock], labels: np.ndarray) -> bool:
    """Whether the joined embeddings predict held-out labels clearly better than the first alone."""
    first = [block for block in first if block.source in {other.source for other in second}]
    rows = np.flatnonzero(readable_rows([*first, *second]))
    rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]  # A class's only label has no peer.
    classes, labels = np.unique(labels[rows], return_inverse=True)
    if len(classes) < 2:
        return False
    alone, joined = (
        _leave_one_out(timeless_vectors([block.take(rows) for block in blocks], seed=0), labels)
        for blocks in (first, [*first, *second])
    )
    gains = joined - alone
    return bool(gains.mean() > max(_LEAST_GAIN, _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5))


def _leave_one_out(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How right ridge regression is about each row without its label, from 0 to 1.

    Smooth in the margin, since the few rows that change class would make a noisy comparison.
    """
    targets, rows = one_hot(labels, labels.max() + 1), np.arange(len(labels))
    inverse = np.linalg.inv(vectors @ vectors.T + _PENALTY * np.eye(len(labels)))
    scores = targets - inverse @ targets / np.diag(inverse)[:, None]
    margins = scores[rows, labels] - np.where(targets > 0, -np.inf, scores).max(axis=1)
    return (1 + np.tanh(margins / (_SOFTNESS * margins.std() + 1e-9))) / 2


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + (len(rows) - 1) // _MOST_LABELS]
