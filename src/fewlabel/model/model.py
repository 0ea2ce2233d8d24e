"""A fitted model: all that prediction needs."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa

from fewlabel.core import processes, progress
from fewlabel.core.scratch import spans
from fewlabel.core.stored import stored
from fewlabel.core.threads import workers
from fewlabel.data import Inputs, Schema
from fewlabel.data.values.cells import cell_text
from fewlabel.encoders import Encoder, FeatureBlock, FeatureStore, readable_rows
from fewlabel.model.objective import Objective
from fewlabel.model.predictions import Predictions
from fewlabel.model.stacked import StackedModel
from fewlabel.model.student import Student
from fewlabel.model.threshold import Threshold, rounded

_ROWS_AT_ONCE, _SCORES_AT_ONCE = 8192, 4_000_000
_TASKS_AT_ONCE = 12  # for the threads; each is small enough for the processor's cache


@stored("classifier")
@dataclass(frozen=True, eq=False)
class Model:
    """A fitted classifier: how to read rows, how to encode them, and what predicts from that."""

    schema: Schema
    class_values: list
    class_type: str  # NumPy's name for it
    encoders: list[Encoder]
    predictor: Student | StackedModel
    labeled_fingerprints: np.ndarray  # to notice test rows that were trained on
    baseline: "Model | None" = None  # what the same labels give without the unlabeled rows
    replaced: "Model | None" = None  # the model whose baseline this was, until it lost an audit
    objective: Objective = field(default_factory=Objective)
    threshold: Threshold | None = None  # from which confidence on rows are accepted unchecked

    task: ClassVar[str] = "classify"

    @property
    def keeps_rows(self) -> bool:
        """Whether it may hold its training rows' features, as graphs and kernels do."""
        return isinstance(self.predictor, StackedModel)

    @property
    def baseline_model(self) -> "Model | None":
        """The baseline, under the name that the models of all tasks share."""
        return self.baseline

    @property
    def classes(self) -> np.ndarray:
        return np.array(self.class_values, dtype=self.class_type)

    def blank(self, rows: int) -> Predictions:
        """Predictions for so many rows, yet to be filled in."""
        return Predictions.blank(rows, self.predictor.decision_weights)

    def predict(self, inputs: Inputs) -> Predictions:
        """Encode and predict all rows."""
        predictions = self.blank(len(inputs))
        self.predict_into(predictions, FeatureStore(self.encoders, inputs), np.arange(len(inputs)))
        return predictions

    def predict_into(
        self, predictions: Predictions, encoded: FeatureStore, rows: np.ndarray
    ) -> None:
        """Fill in these rows, a few thousand at a time. Each process takes its turn."""

        def predicted(some: np.ndarray) -> Predictions:
            with progress.part(advance, len(some) * processes.count()):
                return self._predict_blocks(encoded.take(some))

        parts, is_encoded = [], np.isin(rows, encoded.in_memory)
        for some in (rows[is_encoded], rows[~is_encoded]):
            if rounds := -(-len(some) // (self._rows_at_once * processes.count())):
                parts += np.array_split(some, min(rounds * processes.count(), len(some)))
        with progress.bar("Labeling", len(rows)) as advance:
            for some, found in zip(parts, processes.shared(predicted, parts), strict=True):
                predictions.put(some, found)

    def predict_encoded(self, encoded: FeatureStore, rows: np.ndarray) -> Predictions:
        """Predictions for all rows, with these filled in: in this process alone, amid a fit."""
        predictions = self.blank(len(encoded.inputs))
        for span in spans(len(rows), self._rows_at_once):
            predictions.put(rows[span], self._predict_blocks(encoded.take(rows[span])))
        return predictions

    def _predict_blocks(self, blocks: list[FeatureBlock]) -> Predictions:
        def predicted(rows: np.ndarray) -> Predictions:
            return self.predictor.predict([block.take(rows) for block in blocks])

        readable = readable_rows(blocks)
        predictions, rows = self.blank(len(readable)), np.flatnonzero(readable)
        if (tasks := -(-len(rows) * _TASKS_AT_ONCE // self._rows_at_once)) > 1:
            parts = np.array_split(rows, min(tasks, len(rows)))
            with workers() as executor:
                for some, found in zip(parts, executor.map(predicted, parts), strict=True):
                    predictions.put(some, found)
        elif len(rows):
            predictions.put(rows, predicted(rows))
        return predictions

    @property
    def _rows_at_once(self) -> int:
        return min(_ROWS_AT_ONCE, _SCORES_AT_ONCE // len(self.class_values))

    def vectors(self, encoded: FeatureStore, rows: np.ndarray) -> np.ndarray:
        """The features by which rows are mapped, grouped and suggested."""
        with progress.hidden():
            return self.predictor.novelty.view.vectors(encoded.take(rows))

    def named(self, predictions: Predictions) -> np.ndarray:
        """The predicted classes themselves, with None for a row that could not be read."""
        names, readable = self.classes[predictions.indices], predictions.readable
        return names if readable.all() else np.where(readable, names.astype(object), np.array(None))

    def columns(self, predictions: Predictions, scores: bool = False) -> dict[str, pa.Array]:
        """What is added to the user's rows in a file. `scores` adds each class's probability."""
        unread = ~predictions.readable
        columns = {
            "prediction": self._predicted(predictions),
            "confidence": pa.array(rounded(predictions.confidence), mask=unread),
            "novel": pa.array(predictions.novelty > 1, mask=unread),
        }
        if self.threshold:
            accepted = self.threshold.accepts(predictions.indices, predictions.confidence)
            columns["accepted"] = pa.array(accepted)
        if scores:
            for name, values in zip(self.class_values, predictions.probabilities.T, strict=True):
                columns[f"score_{cell_text(name)}"] = pa.array(values.round(4), mask=unread)
        return columns

    @property
    def _names(self) -> pa.Array:
        return pa.array([cell_text(c) if isinstance(c, str) else c for c in self.class_values])

    def _predicted(self, predictions: Predictions) -> pa.Array:
        return self._names.take(pa.array(predictions.indices, mask=~predictions.readable))
