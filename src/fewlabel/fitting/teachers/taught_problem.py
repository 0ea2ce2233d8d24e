"""Adds the teachers' scores to a method's, as far as the labels bear them out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.fitting.teachers.reliability import is_reliable
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.geometry.space import Space
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import LinearScorer, Scorer, SumScorer, spread_of

_WORTH = 2.0  # a teacher's weight, where a model of one label a class has 1
_SEEDS, _MOST_SEEDED_SHARE = 10, 0.05  # rows a class, and their share of all
_TOLERATED = 0.2  # disagreement, as a share of that by chance, at which both count alike


@dataclass
class Taught(SVM):
    """The member that stands for the teachers' answers: the SVM, in a space that has them."""

    name = "taught"
    trust = 10.0


class TaughtProblem:
    """Like `Problem`, but with teachers, so a class needs no label.

    Attributes
    ----------
    trusted : for each teacher, a mask of the classes on which it is followed.
    """

    def __init__(
        self,
        space: Space,
        labeled: np.ndarray,
        labels: np.ndarray,
        teachers: Mapping[FeatureTeacher, LinearScorer],
        fair: np.ndarray,
        open_set: bool = False,
    ) -> None:
        self.space, self.labeled, self.labels, self.open_set = space, labeled, labels, open_set
        self.sample, rows = space.rows.take(space.sample(500)), space.rows.take(labeled)
        self.trusted: dict[FeatureTeacher, np.ndarray] = {}
        self._teachers: dict[FeatureTeacher, LinearScorer] = {}
        for teacher, scorer in teachers.items():
            spread = spread_of(scorer.scores(self.sample))
            # Picked rows lie between the classes, so they would make a good teacher look useless.
            trusted = is_reliable(scorer.scores(rows)[fair] / spread, labels[fair])
            self.trusted[teacher] = trusted = trusted & scorer.weights.any(axis=0)
            weights = (scorer.weights * trusted / spread).astype(np.float32)
            self._teachers[teacher] = replace(scorer, weights=weights)
        self._known = np.any(list(self.trusted.values()), axis=0)
        self.counts = np.bincount(labels, minlength=len(self._known))

        lacking = np.flatnonzero(self.counts == 0)
        stand_ins = [self._stand_in(index, teachers) for index in lacking]
        anchored = Space(np.vstack([rows.vectors, *stand_ins]), space.seed)
        self.alone = Problem(anchored, np.arange(len(anchored)), np.r_[labels, lacking])
        self._seeded: Problem | None = None

    def fitted(self, method: FeatureMethod) -> Scorer:
        """Fit the method, and add the teachers' scores."""
        teachers = [scorer for each, scorer in self._teachers.items() if self.trusted[each].any()]
        if method.uses_pool:
            self._seeded = self._seeded or self._with_seeds()
            scorer = self._seeded.fitted(method)
            return self._sum(scorer, teachers, self._contradiction(scorer))
        return self._sum(self.alone.fitted(method), teachers, self._worth)

    def with_and_without(self, teacher: FeatureTeacher, rows: FeatureCache) -> np.ndarray:
        """The rows' classes by the SVM with all teachers, and with all but one."""
        others = [scorer for each, scorer in self._teachers.items() if each is not teacher]
        scorers = self.fitted(SVM()), self._sum(self.alone.fitted(SVM()), others, self._worth)
        return np.array([scorer.scores(rows).argmax(axis=1) for scorer in scorers])

    @property
    def _worth(self) -> float:
        return _WORTH / np.sqrt(self.alone.counts.mean())

    def _sum(self, scorer: Scorer, teachers: list[LinearScorer], weight: float) -> Scorer:
        if not teachers:
            return scorer
        weight *= spread_of(scorer.scores(self.sample))
        return SumScorer([scorer, *teachers], [1.0] + [float(weight)] * len(teachers))

    def _contradiction(self, scorer: Scorer) -> float:
        """How far a pool's scorer contradicts teachers and labels together, up to `_WORTH`.

        A pool may be sorted by something else than its classes, as reviews are by their subject.
        """
        theirs, own = self.fitted(SVM()).scores(self.sample), scorer.scores(self.sample)
        leads = np.diff(np.partition(theirs, -2, axis=1)[:, -2:], axis=1)[:, 0]
        differs = (own.argmax(axis=1) != theirs.argmax(axis=1))[leads >= np.median(leads)]
        return min((differs.mean() / (1 - 1 / len(self.counts)) / _TOLERATED) ** 2, _WORTH)

    def _with_seeds(self) -> Problem:
        """The unlabeled rows that teachers and labels are surest of count as labeled too."""
        scores = self.fitted(SVM()).scores(self.space.rows)
        leads = 1.5 * scores - np.partition(scores, -2, axis=1)[:, -2:-1]
        leads[self.labeled] = -np.inf
        free = len(self.space) - len(self.labeled)
        each = np.clip(int(_MOST_SEEDED_SHARE * free / len(self.counts)), 1, _SEEDS)
        rows, labels = list(self.labeled), list(self.labels)
        for index in np.argsort(self.counts, kind="stable"):
            if self._known[index]:
                best = np.argsort(-leads[:, index], kind="stable")[: min(each, free)]
                leads[best], free = -np.inf, free - len(best)
                rows += list(best)
                labels += [index] * len(best)
        return Problem(self.space, np.array(rows), np.array(labels), self.open_set)

    def _stand_in(self, index: int, teachers: Mapping[FeatureTeacher, LinearScorer]) -> np.ndarray:
        """A vector that serves as the labeled row of a class that has none."""
        for scorer in teachers.values():
            if scorer.source is None and scorer.weights[:, index].any():  # such as its name's
                return scorer.weights[:, index]
        scores = sum(each.scores(self.space.rows)[:, index] for each in self._teachers.values())
        return self.space.rows.vectors[np.argsort(-scores)[:_SEEDS]].mean(axis=0)
