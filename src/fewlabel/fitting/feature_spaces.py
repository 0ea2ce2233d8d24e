"""Scales encoded rows into the spaces that methods work in, with and without the pool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore, Preprocessor, fit_preprocessors
from fewlabel.fitting.splits import NestedSplits, Split
from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.fitting.teachers.class_names import ClassNames
from fewlabel.fitting.teachers.taught_problem import TaughtProblem
from fewlabel.methods.base import Problem
from fewlabel.methods.geometry.space import Space
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import LinearScorer


class FeatureSpace(Space):
    """The training rows as one preprocessor scales them. The labeled rows come first.

    Attributes
    ----------
    pool_sample : a sample of the unlabeled rows.
    teachers : each teacher's scores as a function of these features.
    has_time : whether dates are among the features.
    open_set : whether the pool may hold rows of other classes.
    by_split : spaces that stand in for this one where held-out labels shaped or chose it.
    """

    preprocessor: Preprocessor
    pool_sample: FeatureCache
    teachers: dict[FeatureTeacher, LinearScorer]
    has_time: bool
    open_set: bool

    def __init__(self, vectors: np.ndarray, seed: int, **attributes: Any) -> None:
        super().__init__(vectors, seed)
        vars(self).update(attributes)
        self.by_split: dict[Split, FeatureSpace] = {}
        self._checked: dict[Split, FeatureCache] = {}
        self._problems: dict[Split, tuple[np.ndarray, Any]] = {}

    def checked(self, split: Split) -> FeatureCache:
        """The rows that the split checks or, for that of all labels, some of any kind."""
        if split not in self._checked:
            rows = np.flatnonzero(split.check) if split.folds else self.sample(200)
            self._checked[split] = self.rows.take(rows)
        return self._checked[split]

    def problem(self, splits: NestedSplits, split: Split) -> tuple[np.ndarray, Any]:
        """The classes that the split's labels and the teachers can teach, and their `Problem`."""
        if split not in self._problems:
            labeled = np.flatnonzero(split.train)
            classes = np.union1d(splits.labels[labeled], splits.lacking)
            labels = classes.searchsorted(splits.labels[labeled])
            problem: Problem | TaughtProblem
            if not self.teachers:
                problem = Problem(self, labeled, labels, self.open_set)
            else:
                teachers = {
                    teacher: replace(
                        each, weights=each.weights[:, classes], bias=each.bias[classes]
                    )
                    for teacher, each in self.teachers.items()
                }
                at_random = splits.at_random[labeled]
                problem = TaughtProblem(self, labeled, labels, teachers, at_random, self.open_set)
            self._problems[split] = classes, problem
        return self._problems[split]

    def forget_splits(self) -> None:
        """Free the fits of the splits, which hold a score for each row and class."""
        self._checked.clear()
        self.pool_sample.mapped.clear()
        if not self.teachers:  # Those are still asked how far each split trusts them.
            self._problems.clear()

    def trusted(self, splits: NestedSplits, split: Split) -> list[FeatureTeacher]:
        """The teachers that the split's labels bear out on some class."""
        return [
            each for each in self.teachers if self.problem(splits, split)[1].trusted[each].any()
        ]


def feature_spaces(
    dataset: Dataset,
    encoded: FeatureStore,
    rows: np.ndarray,
    pool_sample: np.ndarray,
    seed: int,
    open_set: bool = False,
    answers: Sequence[FeatureTeacher] = (),
    by_source: bool = False,
) -> list[FeatureSpace]:
    """A space for each preprocessor that is fitted to `rows`, that of all blocks first.

    Spaces in which some class has neither a label nor a teacher are left out.
    """
    with progress.hidden():
        names = ClassNames.encoded(dataset.wordings, encoded.encoders)
    if len(dataset.lacking) and not (names or answers):
        return []
    blocks = scaled_by = encoded.take(rows)
    if names is not None and len(dataset.lacking) and len(rows) < len(names.worded):
        scaled_by = blocks = [names.below(block) for block in blocks]  # too few rows to scale by
    elif names is not None:  # Counts keep only the terms that they are scaled by.
        scaled_by = [names.below(block) if block.form == "counts" else block for block in blocks]
    spaces = []
    for preprocessor in fit_preprocessors(scaled_by, seed, by_source=by_source):
        scorers = {each: each.scorer(encoded, preprocessor) for each in (names, *answers) if each}
        teachers = {teacher: scorer for teacher, scorer in scorers.items() if scorer}
        known = np.any([each.weights.any(axis=0) for each in teachers.values()], axis=0)
        if len(dataset.lacking) == 0 or (teachers and known[dataset.lacking].all()):
            space = FeatureSpace(
                preprocessor.vectors(blocks),
                seed,
                preprocessor=preprocessor,
                pool_sample=FeatureCache(preprocessor.vectors(encoded.take(pool_sample))),
                teachers=teachers,
                has_time=any(blocks[index].is_time for index in preprocessor.blocks),
                open_set=open_set,
            )
            spaces.append(space)
    return spaces


def timeless(spaces: list[FeatureSpace]) -> list[FeatureSpace]:
    """The spaces without dates, if there are any. A graph on dates would link rows by age."""
    return [space for space in spaces if not space.has_time] or spaces
