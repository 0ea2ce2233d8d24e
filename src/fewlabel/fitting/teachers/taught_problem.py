"""Adds the teachers' scores to a method's, as far as the labels bear them out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.fitting.teachers.reliability import is_reliable, relative_weights
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.methods.features.metric_spreading import MetricSpreading
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.geometry.space import Space
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import LinearScorer, Scorer, SumScorer, spread_of

_WORTH = 2.0  # the teachers' weight, where a model of one label a class has 1
_SEEDS, _MOST_SEEDED_SHARE = 10, 0.05  # rows a class, and their share of all
_TOLERATED = 0.2  # disagreement, as a share of that by chance, at which both count alike
# A teacher that sees past looks always has some weight beside a pool's method, which has 1. Its
# seeds, so many in all, are spread over the surer share of each class, to reach all of its looks.
_LEAST_WEIGHT, _BROAD_SEEDS, _BROAD_SHARE = 0.3, 1000, 0.7


@dataclass
class Taught(FeatureMethod):
    """A member that gives the teachers' answers more say than another method does."""

    name = "taught"
    trust = 7.0

    method: FeatureMethod
    weight: float  # of the teachers, where the method has 1

    @property
    def uses_pool(self) -> bool:  # type: ignore[override]
        return self.method.uses_pool

    def fit(self, problem: Problem) -> Scorer:
        return problem.fitted(self.method)


# The stacker chooses among these, so a teacher that is far better than the labels can prevail.
TAUGHT_MEMBERS = {
    "teachers-and-labels": Taught(SVM(), 2.0),
    "teachers-and-pool": Taught(MetricSpreading(), 0.7),
}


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
        at_random: np.ndarray,
        open_set: bool = False,
    ) -> None:
        self.space, self.labeled, self.labels, self.open_set = space, labeled, labels, open_set
        self.sample = space.rows.take(space.sample(500))
        # Picked rows lie between the classes, so they would make a good teacher look useless.
        self._random_rows, self._random_labels = (
            space.rows.take(labeled[at_random]),
            labels[at_random],
        )
        self.trusted: dict[FeatureTeacher, np.ndarray] = {}
        self._followed: dict[FeatureTeacher, LinearScorer] = {}  # with standard scores
        for teacher, scorer in teachers.items():
            covered = np.count_nonzero(scorer.weights, axis=0) > 0
            spread = spread_of(scorer.scores(self.sample)) / np.sqrt(covered.mean() or 1)
            scores = scorer.scores(self._random_rows) / spread
            trusted = is_reliable(scores, self._random_labels, covered, teacher.odds)
            self.trusted[teacher] = trusted
            if trusted.any():
                weights = (scorer.weights * trusted / spread).astype(np.float32)
                self._followed[teacher] = replace(scorer, weights=weights)
        self._known = np.logical_or.reduce(list(self.trusted.values()))
        self._is_broad = any(teacher.sees_past_looks for teacher in self._followed)
        self._teachers = self._joined(list(self._followed.values()))
        self.counts = np.bincount(labels, minlength=len(self._known))

        lacking = np.flatnonzero(self.counts == 0)
        stand_ins = [self._stand_in(index, teachers) for index in lacking.tolist()]
        anchored = Space(np.vstack([space.rows.vectors[labeled], *stand_ins]), space.seed)
        self.alone = Problem(anchored, np.arange(len(anchored)), np.r_[labels, lacking])
        self._worth = _WORTH / np.sqrt(self.alone.counts.mean())
        self._seeded: Problem | None = None

    def fitted(self, method: FeatureMethod) -> Scorer:
        """Fit the method, and add the teachers' scores."""
        if not method.uses_pool:
            scorer, weight = self.alone.fitted(method), self._worth
        else:
            self._seeded = self._seeded or self._with_seeds()
            scorer = self._seeded.fitted(method)
            weight = max(self._contradiction(scorer), _LEAST_WEIGHT if self._is_broad else 0)
        if isinstance(method, Taught):
            weight = max(weight, method.weight)
        return self._sum(scorer, self._teachers, weight)

    def with_and_without(self, teacher: FeatureTeacher, rows: FeatureCache) -> np.ndarray:
        """The rows' classes by the SVM with all teachers, and with all but one."""
        others = self._joined([s for each, s in self._followed.items() if each is not teacher])
        scorers = self.fitted(SVM()), self._sum(self.alone.fitted(SVM()), others, self._worth)
        return np.array([scorer.scores(rows).argmax(axis=1) for scorer in scorers])

    def _joined(self, scorers: list[LinearScorer]) -> Scorer | None:
        """The teachers' weighted sum, on the scale of the best of them alone."""
        if len(scorers) < 2:
            return scorers[0] if scorers else None
        weights = relative_weights(
            [s.scores(self._random_rows) for s in scorers], self._random_labels
        )
        spread = spread_of(SumScorer([*scorers], weights.tolist()).scores(self.sample))
        widest = max(spread_of(scorer.scores(self.sample)) for scorer in scorers)
        return SumScorer([*scorers], (weights * widest / spread).tolist())

    def _sum(self, scorer: Scorer, teachers: Scorer | None, weight: float) -> Scorer:
        if teachers is None:
            return scorer
        weight *= spread_of(scorer.scores(self.sample))
        return SumScorer([scorer, teachers], [1.0, float(weight)])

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
        reach = np.full(len(self.counts), each)
        if self._is_broad:
            predicted = np.bincount(
                np.delete(scores.argmax(axis=1), self.labeled), None, len(reach)
            )
            reach = np.maximum(reach, (_BROAD_SHARE * predicted).astype(int))
            each = max(each, _BROAD_SEEDS // len(reach))
        rows, labels = list(self.labeled), list(self.labels)
        for index in np.argsort(self.counts, kind="stable"):
            if self._known[index]:
                best = np.argsort(-leads[:, index], kind="stable")[: min(reach[index], free)]
                best = best[np.linspace(0, len(best) - 1, min(each, len(best)), dtype=int)]
                leads[best], free = -np.inf, free - len(best)
                rows += list(best)
                labels += [index] * len(best)
        return Problem(self.space, np.array(rows), np.array(labels), self.open_set)

    def _stand_in(self, index: int, teachers: Mapping[FeatureTeacher, LinearScorer]) -> np.ndarray:
        """A vector that serves as the labeled row of a class that has none."""
        for scorer in teachers.values():
            if scorer.source is None and scorer.weights[:, index].any():  # such as its name's
                return scorer.weights[:, index]
        scores = sum(each.scores(self.space.rows)[:, index] for each in teachers.values())
        return self.space.rows.vectors[np.argsort(-scores)[:_SEEDS]].mean(axis=0)
