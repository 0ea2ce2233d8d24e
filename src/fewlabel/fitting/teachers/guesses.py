"""A column of guesses as a teacher."""

import numpy as np

from fewlabel.core.matrices import one_hot
from fewlabel.fitting.teachers.base import Teacher


class Guesses(Teacher):
    """Imperfect labels that the user already has: an entry of `Dataset.guesses`."""

    def __init__(self, name: str, indices: np.ndarray, classes: int) -> None:
        self.name, self.indices, self.classes = name, indices, classes

    def scores(self, rows: np.ndarray) -> np.ndarray:
        found = self.indices[rows]
        return found if found.ndim == 2 else answer_scores(found, self.classes)


def answer_scores(indices: np.ndarray, classes: int) -> np.ndarray:
    """Scores of 1 for each row's class, shape (rows, classes). A negative index abstains."""
    scores = one_hot(indices, classes)
    scores[indices < 0] = np.nan
    return scores
