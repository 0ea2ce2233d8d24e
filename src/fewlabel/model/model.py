"""A fitted model: all that prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fewlabel.core import processes, progress
from fewlabel.core.matrices import one_hot
from fewlabel.core.scratch import release
from fewlabel.core.stored import stored
from fewlabel.core.threads import workers
from fewlabel.core.wording import counted, listed
from fewlabel.data import UNLABELED, Dataset, Inputs, Schema, describe_row
from fewlabel.data.rows import EMPTY_ROW
from fewlabel.data.values.cells import cell_text
from fewlabel.encoders import Encoder, FeatureBlock, FeatureStore, Preprocessor, readable_rows
from fewlabel.evaluation.objective import Objective
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.novelty import TRUST_IN_NOVEL, NeighborNovelty, Novelty, discounted
from fewlabel.model.scorers.base import Scorer
from fewlabel.model.stacker import Stacker

_ROWS_AT_ONCE, _ROWS_A_THREAD = 8192, 1024


class ViewCache:
    """Encoded rows, in whichever views are asked for."""

    def __init__(self, blocks: Sequence[FeatureBlock]) -> None:
        self.blocks = blocks
        self.ready: dict[Preprocessor, FeatureCache] = {}

    def __getitem__(self, view: Preprocessor) -> FeatureCache:
        if view not in self.ready:
            self.ready[view] = FeatureCache(view.vectors(self.blocks))
        return self.ready[view]


@stored("blend")
@dataclass(frozen=True, eq=False)
class StackedModel:
    views: list[Preprocessor]
    scorers: list[Scorer]
    mixer: Stacker
    unseen: float  # the chance that a row's class has no label, which no prediction can get right
    decision_weights: np.ndarray | float = 1.0  # see Objective.decision_weights

    def probabilities(self, rows: ViewCache) -> np.ndarray:
        members = zip(self.views, self.scorers, strict=True)
        mixed = self.mixer.probabilities([scorer.scores(rows[view]) for view, scorer in members])
        return discounted(mixed, np.full(len(mixed), 1 - self.unseen), self.weights)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.mixer.prior)) * self.decision_weights


@dataclass(frozen=True)
class Predictions:
    """A row that could not be read has NaN in every array."""

    probabilities: np.ndarray
    novelty: np.ndarray  # above 1 for a novel row
    decision_weights: np.ndarray  # one for each class

    @classmethod
    def blank(cls, rows: int, decision_weights: np.ndarray) -> "Predictions":
        shape = rows, len(decision_weights)
        return cls(np.full(shape, np.nan), np.full(rows, np.nan), decision_weights)

    @property
    def readable(self) -> np.ndarray:
        return ~np.isnan(self.novelty)

    @property
    def indices(self) -> np.ndarray:
        """The predicted class of each row."""
        if (self.decision_weights == 1).all():  # spares a copy of a large array
            return self.probabilities.argmax(axis=1)
        return (self.probabilities * self.decision_weights).argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the predicted class."""
        return self.probabilities[np.arange(len(self.novelty)), self.indices]

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.probabilities[rows], self.novelty[rows], self.decision_weights)

    def put(self, rows: np.ndarray, found: "Predictions") -> None:
        self.probabilities[rows], self.novelty[rows] = found.probabilities, found.novelty

    def unread(self, inputs: Inputs, first: int = 0) -> list[str]:
        """Names the rows that could not be read. `first` is the first one's number in its file."""
        rows = np.flatnonzero(~self.readable).tolist()
        return [describe_row(inputs, row, first=first) for row in rows]

    def notes(self, inputs: Inputs) -> list[str]:
        return on_unread(self.unread(inputs))

    def keeping(self, dataset: Dataset) -> "Predictions":
        """With what the user said in place of the model's guesses: labels at confidence 1."""
        probabilities, novelty = self.probabilities.copy(), self.novelty.copy()
        labels, foreign = dataset.labels, dataset.foreign
        novelty[foreign] = np.maximum(novelty[foreign], 2)
        trust = TRUST_IN_NOVEL / novelty[foreign]
        probabilities[foreign] = discounted(probabilities[foreign], trust, self.decision_weights)
        given = np.flatnonzero((labels != UNLABELED) & self.readable)
        probabilities[given] = one_hot(labels[given], probabilities.shape[1])
        novelty[given] = 0
        return Predictions(probabilities, novelty, self.decision_weights)


def on_unread(names: list[str]) -> list[str]:
    notes, pictures = [], [name for name in names if name != EMPTY_ROW]
    if pictures:
        count = counted(len(pictures), "picture")
        notes.append(f"No prediction for {count} that could not be read: {listed(pictures)}.")
    if empty := len(names) - len(pictures):
        notes.append(f"No prediction for {counted(empty, 'row')} whose text is empty.")
    return notes


@stored("model")
@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    class_values: list
    class_type: str  # NumPy's name for it
    encoders: list[Encoder]
    blend: StackedModel
    novelty: Novelty | NeighborNovelty
    labeled_fingerprints: np.ndarray  # to notice test rows that were trained on
    baseline: "Model | None" = None  # what the same labels give without the unlabeled rows
    replaced: "Model | None" = None  # the model whose baseline this was, until it lost an audit
    doubts_novel: bool = False  # whether a novel row gets a low confidence
    objective: Objective = Objective()  # noqa: RUF009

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
        predictions = Predictions.blank(len(inputs), self.blend.weights)
        self.fill(predictions, FeatureStore(self.encoders, inputs), np.arange(len(inputs)))
        return predictions

    def fill(self, predictions: Predictions, encoded: FeatureStore, rows: np.ndarray) -> None:
        """Predict these rows, a few thousand at a time. Each process takes its turn."""

        def predicted(some: np.ndarray) -> Predictions:
            release()
            with progress.part(advance, len(some) * processes.count()):
                return self._of_blocks(encoded.take(some))

        rounds = -(-len(rows) // (_ROWS_AT_ONCE * processes.count()))
        parts = np.array_split(rows, min(rounds * processes.count(), len(rows))) if rounds else []
        with progress.bar("Labeling", len(rows)) as advance:
            for some, found in zip(parts, processes.shared(predicted, parts), strict=True):
                predictions.put(some, found)

    def _of_blocks(self, blocks: Sequence[FeatureBlock]) -> Predictions:
        def fill(rows: np.ndarray) -> None:
            predictions.put(rows, self.of_viewed(ViewCache([block.take(rows) for block in blocks])))

        readable = readable_rows(blocks)
        predictions = Predictions.blank(len(readable), self.blend.weights)
        if len(rows := np.flatnonzero(readable)) > _ROWS_A_THREAD:
            with workers() as executor:
                list(executor.map(fill, np.array_split(rows, -(-len(rows) // _ROWS_A_THREAD))))
        elif len(rows):
            fill(rows)
        return predictions

    def of_viewed(self, viewed: ViewCache) -> Predictions:
        chances = self.blend.probabilities(viewed)
        novelty, trust = self.novelty.assess(viewed[self.novelty.view], chances)
        if self.doubts_novel:
            chances = discounted(chances, trust, self.blend.weights)
        return Predictions(chances, novelty, self.blend.weights)

    def vectors(self, encoded: FeatureStore, rows: np.ndarray) -> np.ndarray:
        """The features by which rows are mapped, grouped and suggested."""
        with progress.hidden():
            return self.novelty.view.vectors(encoded.take(rows))

    def named(self, predictions: Predictions) -> np.ndarray:
        """The predicted classes themselves, with None for a row that could not be read."""
        names, readable = self.classes[predictions.indices], predictions.readable
        return names if readable.all() else np.where(readable, names.astype(object), np.array(None))

    def columns(self, predictions: Predictions, scores: bool = False) -> dict[str, pa.Array]:
        """What is added to the user's rows in a file. `scores` adds each class's probability."""
        names = pa.array([cell_text(c) if isinstance(c, str) else c for c in self.class_values])
        unread = ~predictions.readable
        columns = {
            "prediction": names.take(pa.array(predictions.indices, mask=unread)),
            "confidence": pa.array(predictions.confidence.round(4), mask=unread),
            "novel": pa.array(predictions.novelty > 1, mask=unread),
        }
        if scores:
            for name, values in zip(self.class_values, predictions.probabilities.T, strict=True):
                columns[f"score_{cell_text(name)}"] = pa.array(values.round(4), mask=unread)
        return columns
