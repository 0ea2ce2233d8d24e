"""The rule that says which predictions to accept unchecked."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored

DECIMALS = 4  # Confidences are compared as users see them.


@stored("threshold")
@dataclass(frozen=True)
class Threshold:
    """Which predictions to accept unchecked.

    Attributes
    ----------
    precision : the least share of accepted predictions that is right, with 95% confidence.
    confidence : the lowest confidence that is accepted.
    positive : the index of the only class that is accepted, or None for all classes.
    """

    precision: float
    confidence: float
    positive: int | None = None

    def accepts(self, predicted: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """Whether each row is accepted, from its predicted class and that class's probability."""
        is_sure = rounded(confidence) >= self.confidence
        return is_sure if self.positive is None else is_sure & (predicted == self.positive)


def rounded(confidence: np.ndarray) -> np.ndarray:
    """Confidences as they are written to files and compared with a threshold."""
    return np.round(np.asarray(confidence, dtype=np.float64), DECIMALS)
