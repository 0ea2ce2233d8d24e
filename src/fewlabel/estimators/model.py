"""A fitted model: all that prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core import progress
from fewlabel.core.matrices import one_hot
from fewlabel.core.stored import stored
from fewlabel.data import UNLABELED, Dataset, Inputs, Schema, describe_row
from fewlabel.data.wording import counted, listed
from fewlabel.encoders import Block, Encoder, View, encode, readable_rows
from fewlabel.estimators.mixer import Mixer
from fewlabel.estimators.novelty import Novelty, doubted
from fewlabel.methods.geometry.rows import Rows
from fewlabel.methods.geometry.scorers import Scorer

_ROWS_AT_ONCE = 5000


class Viewed:
    """Encoded rows, in whichever views are asked for."""

    def __init__(self, blocks: Sequence[Block], rows: np.ndarray) -> None:
        self.blocks = [block.take(rows) for block in blocks]
        self.ready: dict[View, Rows] = {}

    def __getitem__(self, view: View) -> Rows:
        if view not in self.ready:
            self.ready[view] = Rows(view.vectors(self.blocks))
        return self.ready[view]


@stored("blend")
@dataclass(frozen=True, eq=False)
class Blend:
    views: list[View]
    scorers: list[Scorer]
    mixer: Mixer
    unseen: float  # the chance that a row's class has no label, which no prediction can get right

    def probabilities(self, rows: Viewed) -> np.ndarray:
        members = zip(self.views, self.scorers, strict=True)
        mixed = self.mixer.probabilities([scorer.scores(rows[view]) for view, scorer in members])
        return (1 - self.unseen) * mixed + self.unseen / mixed.shape[1]


@dataclass(frozen=True)
class Predictions:
    """A row that could not be read has NaN in every array."""

    probabilities: np.ndarray
    novelty: np.ndarray  # above 1 for a novel row

    @classmethod
    def blank(cls, rows: int, classes: int) -> "Predictions":
        return cls(np.full((rows, classes), np.nan), np.full(rows, np.nan))

    @property
    def readable(self) -> np.ndarray:
        return ~np.isnan(self.novelty)

    @property
    def indices(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def notes(self, inputs: Inputs) -> list[str]:
        """Names the rows that could not be read."""
        names = [describe_row(inputs, int(row)) for row in np.flatnonzero(~self.readable)]
        pictures = counted(len(names), "picture")
        return (
            [f"No prediction for {pictures} that could not be read: {listed(names)}."]
            if names
            else []
        )

    def keeping(self, dataset: Dataset) -> "Predictions":
        """With what the user said in place of the model's guesses: labels at confidence 1."""
        probabilities, novelty = self.probabilities.copy(), self.novelty.copy()
        labels, foreign = dataset.labels, dataset.foreign
        novelty[foreign] = np.maximum(novelty[foreign], 2)
        probabilities[foreign] = doubted(probabilities[foreign], novelty[foreign])
        given = np.flatnonzero((labels != UNLABELED) & self.readable)
        probabilities[given] = one_hot(labels[given], probabilities.shape[1])
        novelty[given] = 0
        return Predictions(probabilities, novelty)


@stored("model")
@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    class_values: list
    class_type: str  # NumPy's name for it
    encoders: list[Encoder]
    blend: Blend
    novelty: Novelty
    labeled_fingerprints: np.ndarray  # to notice test rows that were trained on
    baseline: "Model | None" = None  # what the same labels give without the unlabeled rows
    replaced: "Model | None" = None  # the model whose baseline this was, until it lost an audit
    doubts_novel: bool = False  # whether a novel row gets a low confidence

    @property
    def rival(self) -> "Model | None":
        return self.baseline or self.replaced

    def swapped(self) -> "Model":
        assert self.rival is not None
        other = replace(self.rival, doubts_novel=self.doubts_novel)
        bare = replace(self, baseline=None, replaced=None)
        return replace(other, replaced=bare) if self.baseline else replace(other, baseline=bare)

    @property
    def classes(self) -> np.ndarray:
        return np.array(self.class_values, dtype=self.class_type)

    def predict(self, inputs: Inputs) -> Predictions:
        return self.predict_encoded(encode(self.encoders, inputs))

    def predict_encoded(self, blocks: Sequence[Block]) -> Predictions:
        predictions = Predictions.blank(blocks[0].values.shape[0], len(self.class_values))
        self.fill_rest(predictions, blocks)
        return predictions

    def fill_rest(self, predictions: Predictions, blocks: Sequence[Block]) -> None:
        """Predict the readable rows that are still blank."""
        rows = np.flatnonzero(readable_rows(blocks) & ~predictions.readable)
        with progress.bar("Labeling", len(rows)) as advance:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                batch = rows[start : start + _ROWS_AT_ONCE]
                self.fill(predictions, batch, Viewed(blocks, batch))
                advance(len(batch))

    def fill(self, predictions: Predictions, rows: np.ndarray, viewed: Viewed) -> None:
        chances = self.blend.probabilities(viewed)
        predictions.novelty[rows] = novelty = self.novelty.scores(viewed[self.novelty.view])
        predictions.probabilities[rows] = (
            doubted(chances, novelty) if self.doubts_novel else chances
        )

    def named(self, predictions: Predictions) -> np.ndarray:
        """The predicted classes themselves, with None for a row that could not be read."""
        names, readable = self.classes[predictions.indices], predictions.readable
        return names if readable.all() else np.where(readable, names.astype(object), np.array(None))

    def columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        """What is added to the user's rows in a file."""
        return {
            "prediction": self.named(predictions),
            "confidence": predictions.probabilities.max(axis=1).round(4),
            "novel": np.where(predictions.readable, predictions.novelty > 1, np.array(None)),
        }
