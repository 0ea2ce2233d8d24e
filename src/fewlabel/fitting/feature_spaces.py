"""Scales encoded rows into the spaces that methods work in, with and without the pool."""

from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore, Preprocessor, fit_preprocessors
from fewlabel.fitting.splits import NestedSplits, Split
from fewlabel.fitting.teachers.class_names import ClassNames
from fewlabel.fitting.teachers.named_problem import NamedProblem
from fewlabel.methods.base import Problem
from fewlabel.methods.geometry.space import Space
from fewlabel.model.feature_cache import FeatureCache


class FeatureSpace(Space):
    """The training rows as one preprocessor scales them. The labeled rows come first.

    Attributes
    ----------
    probe : a sample of the unlabeled rows.
    directions : a unit vector for each class's name, or None if the names are not used.
    has_time : whether dates are among the features.
    open_set : whether the pool may hold rows of other classes.
    by_split : spaces that stand in for this one where its encoder has seen held-out labels.
    """

    preprocessor: Preprocessor
    probe: FeatureCache
    directions: np.ndarray | None
    has_time: bool
    open_set: bool

    def __init__(self, vectors: np.ndarray, seed: int, **attributes: Any) -> None:
        super().__init__(vectors, seed)
        vars(self).update(attributes)
        self.by_split: dict[Split, FeatureSpace] = {}
        self._problems: dict[Split, tuple[np.ndarray, Any]] = {}

    def problem(self, splits: NestedSplits, split: Split) -> tuple[np.ndarray, Any]:
        """The classes that the split's labels and the names can teach, and their `Problem`."""
        if split not in self._problems:
            labeled = np.flatnonzero(split.train)
            classes = np.union1d(splits.labels[labeled], splits.lacking)
            labels = classes.searchsorted(splits.labels[labeled])
            problem: Problem | NamedProblem
            if self.directions is None:
                problem = Problem(self, labeled, labels, self.open_set)
            else:
                directions, fair = self.directions[classes], splits.fair[labeled]
                problem = NamedProblem(self, labeled, labels, directions, fair, self.open_set)
            self._problems[split] = classes, problem
        return self._problems[split]


def feature_spaces(
    dataset: Dataset,
    encoded: FeatureStore,
    rows: np.ndarray,
    probe: np.ndarray,
    seed: int,
    open_set: bool = False,
) -> list[FeatureSpace]:
    """A space for each preprocessor that is fitted to `rows`, that of all blocks first."""
    with progress.hidden():
        names = ClassNames.encoded(dataset.wordings, encoded.encoders)
    blocks = scaled_by = encoded.take(rows)
    if names is not None and len(dataset.lacking) and len(rows) < len(names.worded):
        scaled_by = blocks = [names.below(block) for block in blocks]  # too few rows to scale by
    elif names is not None:  # Counts keep only the terms that they are scaled by.
        scaled_by = [names.below(block) if block.form == "counts" else block for block in blocks]
    spaces = []
    for preprocessor in fit_preprocessors(scaled_by, seed):
        directions = names.directions(preprocessor, encoded.blocks) if names else None
        if directions is not None or len(dataset.lacking) == 0:
            space = FeatureSpace(
                preprocessor.vectors(blocks),
                seed,
                preprocessor=preprocessor,
                probe=FeatureCache(preprocessor.vectors(encoded.take(probe))),
                directions=directions,
                has_time=any(blocks[index].is_time for index in preprocessor.blocks),
                open_set=open_set,
            )
            spaces.append(space)
    if not spaces:
        raise FewLabelError("The encoder cannot tell the classes' names apart. Describe each.")
    return spaces


def timeless(spaces: list[FeatureSpace]) -> list[FeatureSpace]:
    """The spaces without dates, if there are any. A graph on dates would link rows by age."""
    return [space for space in spaces if not space.has_time] or spaces


def timeless_vectors(encoded: FeatureStore, rows: np.ndarray, seed: int) -> np.ndarray:
    """The rows' features without dates, all scaled alike, to compare the rows with each other."""
    blocks = encoded.take(rows)
    blocks = [block for block in blocks if not block.is_time] or blocks
    return fit_preprocessors(blocks, seed)[0].vectors(blocks).astype(np.float32)
