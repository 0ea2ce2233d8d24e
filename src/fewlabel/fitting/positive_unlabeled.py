"""Positive-unlabeled learning: finds negatives in the pool, where only one class has labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore, fit_preprocessors
from fewlabel.evaluation.folds import FOLDS
from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import SVM
from fewlabel.methods.base import Problem
from fewlabel.methods.geometry.space import Space

_FEWEST_POSITIVES, _FEWEST_UNLABELED = 2, 20
_NEGATIVES = 300


def with_pseudo_negatives(
    dataset: Dataset,
    rows: TrainingRows,
    encoded: FeatureStore,
    teachers: Sequence[FeatureTeacher],
    seed: int,
) -> tuple[Dataset, TrainingRows]:
    """Pseudo-label some likely negatives, and fix the class shares at their estimate."""
    assert dataset.positive is not None
    negatives, share = _reliable_negatives(
        encoded, rows.labeled, rows.pool_sample, teachers, dataset.positive, seed
    )
    labels = dataset.labels.copy()
    labels[negatives] = 1 - dataset.positive
    shares = np.where(np.arange(2) == dataset.positive, share, 1 - share)
    rows = replace(
        rows,
        labeled=np.r_[rows.labeled, negatives],
        units=np.r_[rows.units, rows.units.max() + 1 + np.arange(len(negatives))],
        at_random=np.zeros(len(rows.labeled) + len(negatives), bool),
        pool=np.setdiff1d(rows.pool, negatives),
    )
    stated = shares if dataset.shares is None else dataset.shares
    return replace(dataset, labels=labels, shares=stated), rows


def _reliable_negatives(
    encoded: FeatureStore,
    positives: np.ndarray,
    unlabeled: np.ndarray,
    teachers: Sequence[FeatureTeacher],
    positive: int,
    seed: int,
) -> tuple[np.ndarray, float]:
    """Some `unlabeled` rows that are probably negative, and the positive share of the pool.

    A classifier of labeled against unlabeled rows ranks them as one of positives against
    negatives would (Elkan and Noto, 2008).
    """
    if len(positives) < _FEWEST_POSITIVES or len(unlabeled) < _FEWEST_UNLABELED:
        raise FewLabelError(
            f"With labels of one class only, fewlabel needs {_FEWEST_POSITIVES} different labeled "
            f"rows and {_FEWEST_UNLABELED} unlabeled ones. Add rows, or label another class."
        )
    blocks = encoded.take(np.r_[positives, unlabeled])
    preprocessor = fit_preprocessors(blocks, seed)[0]
    space = Space(preprocessor.vectors(blocks), seed)
    is_labeled, folds = np.arange(len(space)) < len(positives), np.arange(len(space)) % FOLDS
    scores = np.zeros(len(space))
    for fold in range(FOLDS):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scorer = SVM(penalty=10.0).fit(Problem(space, train, is_labeled[train].astype(int)))
        scores[test] = scorer.scores(space.rows.take(test))[:, 1]
    scorers = (teacher.scorer(encoded, preprocessor) for teacher in teachers)
    if taught := [scorer.scores(space.rows)[:, positive] for scorer in scorers if scorer]:
        scores = np.sum([_as_evidence(each, is_labeled) for each in (scores, *taught)], axis=0)
    pool = scores[~is_labeled]
    share = _positive_share(scores[is_labeled], pool)
    # At random from all likely negatives, since the very lowest would misplace the boundary.
    likely = unlabeled[pool <= np.quantile(pool, (1 - share) ** 1.5)]
    return np.random.default_rng(seed).permutation(likely)[
        : min(_NEGATIVES, len(likely) // 2 + 1)
    ], share


def _as_evidence(scores: np.ndarray, is_labeled: np.ndarray) -> np.ndarray:
    """Standard scores, weighted by how far the labeled positives stand out on them."""
    standard = (scores - scores[~is_labeled].mean()) / (scores[~is_labeled].std() + 1e-9)
    return standard * max(standard[is_labeled].mean(), 1e-3) ** 2


def _positive_share(positives: np.ndarray, pool: np.ndarray) -> float:
    """Best bin estimation (Garg et al., 2021): the top scores are nearly all of positive rows."""
    thresholds = np.sort(positives)[::-1]
    recall = np.arange(1, len(positives) + 1) / (len(positives) + 1)
    above = ((pool >= thresholds[:, None]).sum(axis=1) + 1) / (len(pool) + 1)
    ratios = above / recall
    error = np.sqrt((1 - recall) / (recall * len(positives)) + 1 / (above * len(pool)))
    return float(min(ratios[(ratios * np.exp(3 * error)).argmin()], 0.9))
