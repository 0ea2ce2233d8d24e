"""What a teacher is: a source of imperfect answers about rows."""

from abc import ABC, abstractmethod

import numpy as np

from fewlabel.encoders import FeatureStore, Preprocessor
from fewlabel.model.scorers.base import LinearScorer


class Teacher(ABC):
    """Guesses the classes of a dataset's rows. The labels decide how far it is trusted.

    Attributes
    ----------
    name : what the report calls it.
    most_rows : how many rows a costly teacher may be asked about. None if asking is free.
    only_rows : the rows that it has answers for, if it cannot be asked about others.
    examples : the labeled rows that it was shown. They are never held out.
    """

    name: str
    most_rows: int | None = None
    only_rows: np.ndarray | None = None
    examples: np.ndarray = np.arange(0)

    @abstractmethod
    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Its belief in each class, from 0 to 1, shape (rows, classes). NaN abstains."""


class FeatureTeacher(ABC):
    """A teacher as a fit uses it: as a function of a row's features, so that new rows get scores.

    The class names are one by nature. Any other `Teacher` becomes one through its `TeacherAnswers`.

    Attributes
    ----------
    uses_pool : whether that function is learned from unlabeled rows.
    odds : that it knows the classes, before any label is seen.
    sees_past_looks : whether it knows classes that the pool's clusters split or merge, as names do
        for pictures: a dandelion in bloom lies nearer to a sunflower than to one in seed.
    """

    name: str
    uses_pool: bool
    odds: float
    sees_past_looks: bool = False

    def class_counts(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | float:
        """What it says of the class shares, as the random labels of each class that this is worth.

        The `labels` of the labeled rows at the positions `rows` show how good it is.
        """
        return 0.0

    @abstractmethod
    def scorer(self, encoded: FeatureStore, preprocessor: Preprocessor) -> LinearScorer | None:
        """That function, which has seen no label. None if these features cannot give it."""
