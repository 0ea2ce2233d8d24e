"""The form in which a classifier is saved, served, exported and attacked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core.arrays import Array, namespace
from fewlabel.core.stored import stored
from fewlabel.encoders import FeatureBlock, Preprocessor
from fewlabel.model.novelty import Novelty, discounted
from fewlabel.model.predictions import Predictions


@stored("student")
@dataclass(frozen=True, eq=False)
class Student:
    """A multilayer perceptron on scaled features. It holds no training row.

    All but `predict` also runs on tensors and on the values of an ONNX graph: see `core.arrays`.

    Attributes
    ----------
    preprocessor : scales and joins the feature blocks.
    weights, biases : one for each layer, with ReLU between layers. The last layer gives a logit
        for each class, and may give one more: the log of the open-set score.
    decision_weights : the prediction is the class of highest probability times its weight.
    unseen : the chance that a row's class has no label, which lowers every confidence.
    novelty : the outlier detector.
    """

    preprocessor: Preprocessor
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    decision_weights: np.ndarray
    unseen: float
    novelty: Novelty

    def outputs(self, vectors: Array) -> Array:
        """The last layer's values for scaled features."""
        xp = namespace(vectors)
        x = xp.float64(vectors)  # In float32, a row's digits would depend on its place in a batch.
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer > 0:
                x = x.clip(0, None)
            x = x @ xp.constant(weights, x) + xp.constant(bias, x)
        return x

    def scores(self, blocks: Sequence[FeatureBlock]) -> tuple[Array, Array | None]:
        """The probabilities before novelty lowers them, and any open-set scores."""
        return self._scores(self.outputs(self.preprocessor.vectors(blocks)))

    def forward(self, blocks: Sequence[FeatureBlock]) -> tuple[Array, Array]:
        """The final probabilities, of shape (rows, classes), and each row's novelty."""
        vectors = self.preprocessor.vectors(blocks)
        probabilities, open_set = self._scores(self.outputs(vectors))
        if self.novelty.view is not self.preprocessor:
            vectors = self.novelty.view.vectors(blocks)
        vectors = namespace(probabilities).float32(vectors)
        return self.novelty.applied(vectors, open_set, probabilities, self.decision_weights)

    def predict(self, blocks: Sequence[FeatureBlock]) -> Predictions:
        """The probabilities and the novelty of encoded rows."""
        return Predictions(*self.forward(blocks), self.decision_weights)

    def _scores(self, outputs: Array) -> tuple[Array, Array | None]:
        xp, classes = namespace(outputs), len(self.decision_weights)
        has_open_set = len(self.biases[-1]) > classes
        open_set = xp.exp(outputs[:, classes].clip(None, 50)) if has_open_set else None
        probabilities = xp.softmax(outputs[:, :classes])
        return discounted(probabilities, 1 - self.unseen, self.decision_weights), open_set
