"""Zero-shot scores from the classes' names, trusted as far as the labels agree with them."""

import numpy as np

from fewlabel.core.wording import listed
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.geometry.space import Space
from fewlabel.model.scorers.base import LinearScorer, Scorer, SumScorer, spread_of

_WORTH = 2.0  # the names' weight, where a model of one label a class has 1
_SEEDS, _MOST_SEEDED_SHARE = 10, 0.05  # rows a class, and their share of all
_TOLERATED = 0.2  # disagreement, as a share of that by chance, at which both count alike
_ODD_ONE_OUT = 0.05  # the chance that a name says nothing, among names that are apt
_CLASS_VARIANCE = 0.15  # of the mean standard score of a class's rows, around what is expected


class NamedProblem:
    """Like `Problem`, but with a direction for each class's name, so a class needs no label.

    A class whose name says nothing has a direction of zero, and must have a label.
    """

    def __init__(
        self,
        space: Space,
        labeled: np.ndarray,
        labels: np.ndarray,
        directions: np.ndarray,
        fair: np.ndarray,
        open_set: bool = False,
    ) -> None:
        self.space, self.labeled, self.labels, self.open_set = space, labeled, labels, open_set
        self.counts = np.bincount(labels, minlength=len(directions))
        self.sample = space.rows.take(space.sample(500))
        vectors = space.rows.vectors[labeled]
        spread = spread_of(self.sample.vectors @ directions.T)
        # Picked rows lie between the classes, so they would make apt names look meaningless.
        self.apt = are_apt(vectors[fair] @ directions.T / spread, labels[fair]) & directions.any(
            axis=1
        )
        weights = directions.T * self.apt / spread
        self.names = LinearScorer(None, weights.astype(np.float32), np.zeros(len(directions)))

        # For a class without a label, the name's vector serves as a labeled row.
        lacking = np.flatnonzero(self.counts == 0)
        anchored = Space(np.vstack([vectors, directions[lacking]]), space.seed)
        self.alone = Problem(anchored, np.arange(len(anchored)), np.r_[labels, lacking])
        self._seeded: Problem | None = None

    def fitted(self, method: FeatureMethod) -> Scorer:
        if method.uses_pool:
            self._seeded = self._seeded or self._with_seeds()
            return self._held_to_names(self._seeded.fitted(method))
        scorer = self.alone.fitted(method)
        weight = _WORTH / np.sqrt(self.alone.counts.mean()) * spread_of(scorer.scores(self.sample))
        return SumScorer([scorer, self.names], [1.0, float(weight)])

    def _held_to_names(self, scorer: Scorer) -> Scorer:
        """Add the names to a pool's scorer, as far as it contradicts names and labels together.

        A pool may be sorted by something else than its classes, as reviews are by their subject.
        """
        if not self.apt.any():
            return scorer
        named = self.fitted(SVM())
        theirs, own = named.scores(self.sample), scorer.scores(self.sample)
        leads = np.diff(np.partition(theirs, -2, axis=1)[:, -2:], axis=1)[:, 0]
        differs = (own.argmax(axis=1) != theirs.argmax(axis=1))[leads >= np.median(leads)]
        weight = (differs.mean() / (1 - 1 / len(self.counts)) / _TOLERATED) ** 2
        weight = min(weight, _WORTH) * spread_of(own)
        return SumScorer([scorer, self.names], [1.0, float(weight)])

    def _with_seeds(self) -> Problem:
        """The unlabeled rows that best fit an apt name and its labels count as labeled too."""
        scores = self.fitted(SVM()).scores(self.space.rows)
        leads = 1.5 * scores - np.partition(scores, -2, axis=1)[:, -2:-1]
        leads[self.labeled] = -np.inf
        free = len(self.space) - len(self.labeled)
        each = np.clip(int(_MOST_SEEDED_SHARE * free / len(self.counts)), 1, _SEEDS)
        rows, labels = list(self.labeled), list(self.labels)
        for name in np.argsort(self.counts, kind="stable"):
            if self.apt[name]:
                best = np.argsort(-leads[:, name], kind="stable")[: min(each, free)]
                leads[best], free = -np.inf, free - len(best)
                rows += list(best)
                labels += [name] * len(best)
        return Problem(self.space, np.array(rows), np.array(labels), self.open_set)


def are_apt(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each name describes its class, by the labeled rows' standard scores on the names.

    On an apt name, a row scores about as high as the best of so many chance scores. On a
    meaningless one it scores 0, and on another class's a little less, since names are centered.
    """
    classes = scores.shape[1]
    counts = np.bincount(labels, minlength=classes)
    labeled, high = counts > 0, np.sqrt(np.log(classes))
    own = np.bincount(labels, scores[np.arange(len(labels)), labels], classes)
    means, variances = own[labeled] / counts[labeled], _CLASS_VARIANCE + 1 / counts[labeled]
    apt, meaningless, shuffled = (
        -((means - expected) ** 2) / (2 * variances) for expected in (high, 0, high / (1 - classes))
    )
    good, bad = apt + np.log(1 - _ODD_ONE_OUT), meaningless + np.log(_ODD_ONE_OUT)
    otherwise = np.logaddexp(meaningless.sum(), shuffled.sum()) - np.log(2)
    verdicts = np.ones(classes, dtype=bool)  # A class without a label has only its name.
    verdicts[labeled] = (good > bad) & (np.logaddexp(good, bad).sum() > otherwise)
    return verdicts


def note_on_names(classes: np.ndarray, problem: Problem | NamedProblem) -> list[str]:
    """What the report says of the names' part in the fit."""
    if isinstance(problem, Problem):
        return []
    if not problem.apt.any():
        return ["The classes' names do not fit the labeled texts, so they were not used."]
    others = f", except {listed(classes[~problem.apt])}" if not problem.apt.all() else ""
    return [f"What the classes' names say was used as evidence too{others}."]
