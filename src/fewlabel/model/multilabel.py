"""The model that gives a row any number of labels, and its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from fewlabel.core.arrays import Array, namespace
from fewlabel.core.stored import stored
from fewlabel.data.labels.multilabel.forms import set_codes
from fewlabel.encoders import FeatureBlock
from fewlabel.model.model import Model
from fewlabel.model.novelty import TRUST_IN_NOVEL
from fewlabel.model.predictions import Predictions
from fewlabel.model.student import Student


def decided(probabilities: Array, novelty: Array, weights: np.ndarray) -> tuple[Array, Array]:
    """Whether each row gets each label, and the chance that all those decisions are right.

    Like `Student.forward`, it also runs on the values of an ONNX graph.
    """
    xp = namespace(probabilities)
    chosen = probabilities * xp.constant(weights, probabilities) > 1
    confidence = xp.prod(xp.where(chosen, probabilities, 1 - probabilities), 1)
    return chosen, xp.where(novelty > 1, TRUST_IN_NOVEL * confidence, confidence)


@dataclass(frozen=True)
class MultiLabelPredictions(Predictions):
    """A probability for each label by itself. Its threshold is 1 over its decision weight.

    Wherever a row is right or wrong as a whole, as in an audit, its set of labels is its class.
    """

    @property
    def chosen(self) -> np.ndarray:
        """Whether each row gets each label, shape (rows, labels)."""
        return self._by_rows(lambda part: part._decided()[0])

    @property
    def indices(self) -> np.ndarray:
        """Each row's set of labels as one number: see `set_codes`."""
        return set_codes(self.chosen)

    @property
    def confidence(self) -> np.ndarray:
        """The probability that the whole set is right, if the labels are independent."""
        return self._by_rows(lambda part: part._decided()[1])

    def _decided(self) -> tuple[np.ndarray, np.ndarray]:
        return decided(self.probabilities, self.novelty, self.decision_weights)

    def doubt(self, counts: np.ndarray) -> np.ndarray:
        """The expected share of wrong labels, in which those with few examples count more."""
        errors = np.minimum(self.probabilities, 1 - self.probabilities)
        return errors @ (1 + counts) ** -0.25 / np.sqrt(1 + self.probabilities.sum(axis=1))


@stored("multi-label-student")
@dataclass(frozen=True, eq=False)
class MultiLabelStudent(Student):
    """A `Student` whose last layer has an independent logit for each label."""

    def _scores(self, outputs: Array) -> tuple[Array, None]:
        return (1 + namespace(outputs).exp(-1 * outputs.clip(-50, 50))) ** -1, None

    def predict(self, blocks: Sequence[FeatureBlock]) -> MultiLabelPredictions:
        return MultiLabelPredictions(*self.forward(blocks), self.decision_weights)


@stored("multi-label-classifier")
@dataclass(frozen=True, eq=False)
class MultiLabelModel(Model):
    """A `Model` whose classes are labels, of which a row has any number."""

    task: ClassVar[str] = "multilabel"

    def blank(self, rows: int) -> MultiLabelPredictions:
        return MultiLabelPredictions.blank(rows, self.predictor.decision_weights)

    def named(self, predictions: Predictions) -> np.ndarray:
        """A list of labels for each row, or None for one that could not be read."""
        lists: list[Any] = self._predicted(predictions).to_pylist()
        return np.fromiter(lists, object, len(lists))

    def _predicted(self, predictions: Predictions) -> pa.Array:
        chosen = predictions.chosen
        offsets = pa.array(np.r_[0, chosen.sum(axis=1).cumsum()], pa.int32())
        names = self._names.take(np.nonzero(chosen)[1])
        return pa.ListArray.from_arrays(offsets, names, mask=pa.array(~predictions.readable))
