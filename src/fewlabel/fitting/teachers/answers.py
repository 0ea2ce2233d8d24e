"""Asks a teacher about rows, and learns to imitate its answers from the rows' features."""

from collections.abc import Sequence

import numpy as np

from fewlabel.data import Dataset, row_fingerprints
from fewlabel.encoders import FeatureStore, Preprocessor, readable_rows
from fewlabel.encoders.preprocessor import timeless_vectors
from fewlabel.evaluation.acquisition import first_rows
from fewlabel.evaluation.folds import NEVER_HELD_OUT, assign_folds, fold_count
from fewlabel.fitting.teachers.base import FeatureTeacher, Teacher
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.model.scorers.base import LinearScorer
from fewlabel.model.scorers.maps import GaussianKernel
from fewlabel.model.scorers.neighbors import nearest_among

_CHECKED_SHARE = 0.2  # of a costly teacher's rows: labeled ones, which show how often it is right
_CANDIDATES = 8  # rows to choose among, for each that a costly teacher is asked about
_FEWEST_ANSWERS = 5
_SHARES_WORTH = 100  # random labels a class, for the answers of a teacher that is always right
_LANDMARKS, _GAMMA = 1000, 1.0
_PENALTY = 0.03  # times the root of the number of rows
_LEAST_ABSTENTION_WEIGHT = 0.1  # of all abstentions, where a class has 1
_CONSISTENCY_ROWS, _CONSISTENCY_SIGMAS = 2000, 3.0
_FEWEST_TO_TEST = 100  # Fewer answers would fail by chance, so the labels alone judge them.


class TeacherAnswers(FeatureTeacher):
    """What a teacher said about some rows.

    Attributes
    ----------
    rows : the rows that it was asked about, sorted.
    """

    uses_pool = True
    odds = 5.0  # The user chose it, and answers that are mere noise get no scorer.

    def __init__(
        self,
        teacher: Teacher,
        dataset: Dataset,
        rows: TrainingRows,
        encoded: FeatureStore,
        seed: int,
    ) -> None:
        self.name, self.examples = teacher.name, teacher.examples
        self.rows = np.sort(_rows_to_ask(teacher, dataset, rows, encoded, seed))
        self._scores, self._seed = teacher.scores(self.rows), seed
        self._is_costly = teacher.most_rows is not None or teacher.only_rows is not None
        # Were labeled rows imitated too, they would not show how the imitation does on new rows.
        self._labeled, self._imitated = rows.labeled, np.intersect1d(self.rows, rows.unlabeled)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """The answers about these rows, with NaN for those that have none."""
        found = np.full((len(rows), self._scores.shape[1]), np.nan)
        asked = np.isin(rows, self.rows)
        found[asked] = self._scores[self.rows.searchsorted(rows[asked])]
        return found

    def class_counts(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | float:
        if self._is_costly:  # Its rows are no random sample, and large models favor some classes.
            return 0.0
        scores, checked = self.scores(self._imitated), self.scores(self._labeled[rows])
        answered, chance = has_answer(scores), 1 / scores.shape[1]
        right = np.nan_to_num(checked).argmax(axis=1) == labels
        accuracy = (right[has_answer(checked)].sum() + 1 + chance) / (has_answer(checked).sum() + 2)
        # Both errors and abstentions favor some classes.
        quality = max(0, accuracy - chance) / (1 - chance) * answered.mean() ** 2
        counts = np.bincount(np.nanargmax(scores[answered], axis=1), minlength=scores.shape[1])
        return counts * min(1, _SHARES_WORTH / counts.mean()) * quality**2

    def scorer(self, encoded: FeatureStore, preprocessor: Preprocessor) -> LinearScorer | None:
        if has_answer(scores := self.scores(self._imitated)).sum() < _FEWEST_ANSWERS:
            return None
        return imitation(preprocessor.vectors(encoded.take(self._imitated)), scores, self._seed)


def folds_without_examples(
    dataset: Dataset, rows: TrainingRows, answers: Sequence[TeacherAnswers], seed: int
) -> np.ndarray:
    """A fold for each labeled row. One that a teacher was shown is never held out."""
    count = fold_count(len(rows.labeled), len(dataset.classes))
    folds = assign_folds(dataset.strata[rows.labeled], rows.units, seed, count)
    for each in answers:
        shown = rows.units[np.isin(rows.labeled, each.examples)]
        folds[np.isin(rows.units, shown)] = NEVER_HELD_OUT
    return folds


def has_answer(scores: np.ndarray) -> np.ndarray:
    """A mask of the rows on which a teacher did not abstain."""
    return ~np.isnan(scores).all(axis=1)


def imitation(vectors: np.ndarray, scores: np.ndarray, seed: int) -> LinearScorer | None:
    """Kernel ridge regression of a teacher's scores. None if similar rows do not get similar ones.

    The regression is smooth, so it evens out the teacher's stray errors and fills its gaps.
    """
    targets, classes = np.nan_to_num(scores).astype(np.float64), scores.shape[1]
    # Each class weighs the same, as among the labels. Abstentions stand for the classes that the
    # teacher never names, which is all that a rule for one class can be told from.
    groups = np.where(has_answer(scores), targets.argmax(axis=1), classes)
    sizes = np.bincount(groups, minlength=classes)
    weights = np.minimum(sizes[sizes > 0].mean() / sizes[groups], 20)
    weights[groups == classes] *= max((sizes[:classes] == 0).sum(), _LEAST_ABSTENTION_WEIGHT)
    targets -= np.average(targets, axis=0, weights=weights)
    order = np.random.default_rng(seed).permutation(len(vectors))
    vectors = vectors.astype(np.float32)
    if not _is_consistent(*(each[order[:_CONSISTENCY_ROWS]] for each in (vectors, targets))):
        return None
    kernel = GaussianKernel(vectors[order[:_LANDMARKS]], _GAMMA)
    coefficients = kernel.ridge(vectors, targets, weights, _PENALTY * np.sqrt(len(vectors)))
    return LinearScorer(kernel, coefficients, np.zeros(classes, np.float32))


def _is_consistent(vectors: np.ndarray, targets: np.ndarray) -> bool:
    """Whether rows get their nearest neighbors' scores more often than chance would have it."""
    if len(vectors) < _FEWEST_TO_TEST:
        return True
    centered = targets - targets.mean(axis=0)
    neighbors = nearest_among(vectors, 6)[1][:, 1:]
    products = (centered * centered[neighbors].mean(axis=1)).sum(axis=1)
    # Many pairs count from both of their rows, which doubles the variance.
    return bool(products.sum() > _CONSISTENCY_SIGMAS * np.sqrt(2 * products @ products))


def _rows_to_ask(
    teacher: Teacher, dataset: Dataset, rows: TrainingRows, encoded: FeatureStore, seed: int
) -> np.ndarray:
    """All training rows. For a costly teacher, some labels and a typical row of each cluster.

    The clusters depend on no label, so a refit asks about the same rows, whose answers are cached.
    """
    if teacher.only_rows is not None:
        return teacher.only_rows
    most = teacher.most_rows
    if most is None:
        return rows.training
    fingerprints = row_fingerprints(dataset.inputs)
    distinct = np.unique(fingerprints, return_index=True)[1]  # in an order that looks random
    candidates = distinct[: _CANDIDATES * most]
    blocks = encoded.take(candidates)
    readable = np.flatnonzero(readable_rows(blocks))
    checked = int(_CHECKED_SHARE * most)
    labeled = distinct[
        np.isin(distinct, np.setdiff1d(rows.labeled[rows.at_random], teacher.examples))
    ]
    vectors = timeless_vectors([block.take(readable) for block in blocks], seed)
    typical = candidates[readable][first_rows(vectors, most - checked, seed)]
    return np.union1d(labeled[:checked], typical)
