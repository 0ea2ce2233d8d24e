"""The form in which a classifier is saved, served, exported and attacked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel.core.stored import stored
from fewlabel.encoders import FeatureBlock, Preprocessor
from fewlabel.model.novelty import Novelty, discounted
from fewlabel.model.predictions import Predictions


@stored("student")
@dataclass(frozen=True, eq=False)
class Student:
    """A multilayer perceptron on scaled features. It holds no training row.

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

    def outputs(self, vectors: np.ndarray) -> np.ndarray:
        """The last layer's values for scaled features."""
        values = vectors.astype(np.float32)
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = np.maximum(values @ weights + bias, 0)
        return (values @ self.weights[-1] + self.biases[-1]).astype(np.float64)

    def predict(self, blocks: Sequence[FeatureBlock]) -> Predictions:
        """The probabilities and the novelty of encoded rows."""
        classes = len(self.decision_weights)
        logits, rest = np.hsplit(self.outputs(self.preprocessor.vectors(blocks)), [classes])
        open_set = np.exp(np.minimum(rest[:, 0], 50)) if rest.size else None
        probabilities = discounted(softmax(logits, axis=1), 1 - self.unseen, self.decision_weights)
        vectors = self.novelty.view.vectors(blocks).astype(np.float32)
        return Predictions(
            *self.novelty.applied(vectors, open_set, probabilities, self.decision_weights),
            self.decision_weights,
        )
