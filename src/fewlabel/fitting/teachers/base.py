"""What a teacher is: a source of imperfect answers about rows."""

from abc import ABC, abstractmethod

import numpy as np


class Teacher(ABC):
    """Guesses the classes of a dataset's rows. The labels decide how far it is trusted.

    Attributes
    ----------
    name : what the report calls it.
    most_rows : how many rows a costly teacher may be asked about. None if asking is free.
    examples : the labeled rows that it was shown. They are never held out.
    """

    name: str
    most_rows: int | None = None
    examples: np.ndarray = np.arange(0)

    @abstractmethod
    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Its belief in each class, from 0 to 1, shape (rows, classes). NaN abstains."""
