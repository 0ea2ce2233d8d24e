"""Covariate shift: the part of the pool that the labeled rows do not stand for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from fewlabel.evaluation.assessment import Assessment, Estimate

_SIGNIFICANCE = 1e-3
_SMALLEST_SHARE = 0.05  # Any pool has corners that no label has reached.
_MOST_FOR_AN_ESTIMATE = 0.6
_FEWEST_LABELED, _FEWEST_UNLABELED = 6, 20


def uncovered_share(labeled: np.ndarray, weights: np.ndarray, pool: np.ndarray) -> float:
    """The share of the pool that scores higher than the labeled rows explain, or 0 if in doubt.

    Any score will do that was made without the row's own label. `weights` sum to 1, and make the
    `labeled` rows stand for the pool's mix of classes.
    """
    if len(labeled) < _FEWEST_LABELED or len(pool) < _FEWEST_UNLABELED:
        return 0.0
    size = 1 / (weights @ weights + 1 / len(pool))
    # Beyond the k-th highest of a random sample lies a share that follows a beta distribution.
    order = np.argsort(-labeled)
    ranks = 1 + size * (np.cumsum(weights[order]) - weights[order])
    order, ranks = order[ranks <= size / 2 + 1], ranks[ranks <= size / 2 + 1]
    beyond = 1 - np.searchsorted(np.sort(pool), labeled[order], "right") / len(pool)
    most, usual = betaincinv(ranks, size + 1 - ranks, 1 - _SIGNIFICANCE), ranks / (size + 1)
    if ((beyond - most) / (1 - most + 1e-9)).max() <= _SMALLEST_SHARE:
        return 0.0
    return float(np.clip(np.mean((beyond - usual) / (1 - usual)), 0, 1))


def domain_scores(
    vectors: np.ndarray, predicted: np.ndarray, labeled: int
) -> tuple[np.ndarray, np.ndarray]:
    """A linear classifier's scores for being unlabeled: of the first `labeled` rows, and the rest.

    Each row is measured from the mean of its `predicted` class, so that label shift does not
    show. No row is scored by a discriminant that it helped to place.
    """
    classes = np.unique(predicted, return_inverse=True)[1]
    sums = np.zeros((classes.max() + 1, vectors.shape[1]))
    np.add.at(sums, classes, vectors)
    residuals = vectors - (sums / np.bincount(classes)[:, None])[classes]
    points = residuals
    if len(residuals) > residuals.shape[1]:  # Fewer rows, once whitened, all look alike.
        sizes, directions = np.linalg.eigh(residuals.T @ residuals)
        points = residuals @ (directions / np.sqrt(np.abs(sizes) + sizes.mean() + 1e-12))
    own, pool = points[:labeled], points[labeled:]
    own_others, pool_others = ((p.sum(axis=0) - p) / (len(p) - 1) for p in (own, pool))
    return (
        np.einsum("ij,ij->i", own, pool.mean(axis=0) - own_others),
        np.einsum("ij,ij->i", pool, pool_others - own.mean(axis=0)),
    )


def covering_the_rest(assessment: Assessment, uncovered: float) -> Assessment:
    """Widen the intervals for an `uncovered` share of the pool, which may be all right or wrong."""
    if uncovered == 0:
        return assessment
    note = (
        f"About {uncovered:.0%} of the unlabeled rows are unlike any labeled row: other parts of "
        "your classes, or other classes. "
    )
    if uncovered > _MOST_FOR_AN_ESTIMATE:
        note += "So the labels cannot say how good the model is."
        return Assessment("none", notes=[note], uncovered=uncovered)

    def widened(figure: Estimate, lowest: float = 0.0) -> Estimate:
        if figure.interval is None:
            return figure
        low, high = ((1 - uncovered) * end for end in figure.interval)
        return replace(figure, interval=(low + uncovered * lowest, high + uncovered))

    def each_widened(figures: Sequence[Estimate]) -> list[Estimate]:
        return [widened(figure) for figure in figures]

    note += "The estimates are for the other rows, and the intervals allow for these."
    return replace(
        assessment,
        accuracy=widened(assessment.accuracy),
        baseline_accuracy=widened(assessment.baseline_accuracy),
        gain=widened(assessment.gain, lowest=-1.0),
        f1=widened(assessment.f1),
        baseline_f1=widened(assessment.baseline_f1),
        macro_f1=widened(assessment.macro_f1),
        baseline_macro_f1=widened(assessment.baseline_macro_f1),
        precision=each_widened(assessment.precision),
        recall=each_widened(assessment.recall),
        class_f1=each_widened(assessment.class_f1),
        notes=[note, *assessment.notes],
        uncovered=uncovered,
    )
