"""Precision, recall and F1 with 95% intervals, and the precision-recall curve.

The intervals are quantiles of the posterior of the confusion matrix under Jeffreys's prior (Goutte
and Gaussier, 2005). Unlike a bootstrap, that allows for errors that a few rows happen not to show.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fewlabel.evaluation.assessment import Estimate, PrecisionRecallCurve

_CURVE_POINTS = 100
_DRAWS, _FEWEST_DRAWS, _DRAWS_OF_ALL_CLASSES = 2000, 200, 400_000
# For one class, a row is one of eight kinds: whether it is of the class, whether the model says
# so, and whether the baseline does. A quarter of a row of each kind is Jeffreys's prior.
_IS_TRUE, _BY_MODEL, _BY_BASELINE = (np.arange(8) >> np.array([[2], [1], [0]])) & 1
_PRIOR = 0.25


@dataclass(frozen=True)
class Tally:
    """The weighted rows of each kind, for each class against the rest.

    Attributes
    ----------
    totals : shape (1 + draws, classes, 8). The observed totals, then draws of a Bayesian bootstrap.
    row_weights : shape (classes, 8). What one more independent row of each kind would weigh.
    """

    totals: np.ndarray
    row_weights: np.ndarray

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        predicted: np.ndarray,
        baseline: np.ndarray,
        classes: int,
        weightings: Sequence[np.ndarray],
        design_effect: float = 1.0,
    ) -> "Tally":
        """Count the rows. A negative `truth` is a class that the model does not know.

        Each of `weightings` has a weight for each row, equal within a class. The first gives the
        estimates, and the others are plausible too. `design_effect` rows say as much as one
        independent row.
        """
        cells, first, counts = np.unique(
            np.c_[truth, predicted, baseline], axis=0, return_index=True, return_counts=True
        )
        shape = np.clip(_DRAWS_OF_ALL_CLASSES // classes, _FEWEST_DRAWS, _DRAWS), len(counts)
        draws = np.random.default_rng(0).gamma(counts / design_effect, size=shape)
        weights = np.vstack([counts, draws * design_effect])
        for start, weighting in enumerate(weightings):
            weights[start :: len(weightings)] *= weighting[first]
        # A cell matters only to the classes that it names: true negatives enter no figure.
        cell, named = np.unique([np.indices(cells.shape)[0][cells >= 0], cells[cells >= 0]], axis=1)
        kinds = 8 * named + (cells[cell] == named[:, None]) @ [4, 2, 1]
        places = sparse.csr_array((np.ones(len(cell)), (cell, kinds)), (len(cells), 8 * classes))

        known = truth >= 0
        rows = np.bincount(truth[known], minlength=classes)
        mass = np.bincount(truth[known], weightings[0][known], classes)
        inside = mass / np.maximum(rows, 1)
        outside = np.maximum(weightings[0].sum() - mass, 0) / np.maximum(len(truth) - rows, 1)
        row_weights = design_effect * np.where(_IS_TRUE, inside[:, None], outside[:, None])
        return cls((weights @ places).reshape(-1, classes, 8), row_weights)

    @property
    def masses(self) -> np.ndarray:
        """The summed weight of each class's rows."""
        return self.totals[0] @ _IS_TRUE

    def by_class(self) -> tuple[list[Estimate], list[Estimate], list[Estimate]]:
        """The model's precision, recall and F1 for each class. Empty for a class without rows."""
        totals = self._with_prior(_PRIOR)
        found = totals @ (_IS_TRUE * _BY_MODEL)
        precision, recall, f1 = (
            [
                _summary(draws) if mass else Estimate()
                for draws, mass in zip(figure.T, self.masses, strict=True)
            ]
            for figure in (
                _ratio(found, totals @ _BY_MODEL),
                _ratio(found, totals @ _IS_TRUE),
                _f1(totals, _BY_MODEL),
            )
        )
        return precision, recall, f1

    def f1(self, classes: np.ndarray, error: float = 0.05) -> tuple[Estimate, Estimate, Estimate]:
        """The mean F1 over `classes` of the model and of the baseline, and their difference."""
        if len(classes) == 0:
            return Estimate(), Estimate(), Estimate()
        # The classes share one prior. One for each would pull the mean toward a half.
        totals = self._with_prior(_PRIOR / len(classes))[:, classes]
        own, baseline = (_f1(totals, by).mean(axis=1) for by in (_BY_MODEL, _BY_BASELINE))
        if len(classes) > 1:
            # Redrawing a few rows lowers each F1 a little, which a mean of many would pile up, and
            # understates its variance. So the draws are centered on the estimate and spread out.
            rows = np.mean(self.masses[classes] / self.row_weights[classes, -1])
            for each in own, baseline:
                spread = np.sqrt(1 + 2 / rows) * (each[1:] - np.median(each[1:]))
                each[1:] = np.clip(each[0] + spread, 0, 1)
        return _summary(own), _summary(baseline), _summary(own - baseline, error)

    def _with_prior(self, rows: float) -> np.ndarray:
        totals = self.totals.copy()
        prior = np.random.default_rng(1).gamma(rows, size=totals[1:].shape)
        totals[1:] += prior * self.row_weights
        return totals


def precision_recall_curve(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, positive: int
) -> PrecisionRecallCurve:
    """Precision and recall at up to 100 thresholds, each the score of a positive row."""
    is_positive, scores = truth == positive, probabilities[:, positive]
    thresholds = np.unique(scores[is_positive])[::-1]
    kept = np.unique(np.linspace(0, len(thresholds) - 1, _CURVE_POINTS).round().astype(int))
    reached = scores >= thresholds[kept, None]
    found = reached @ (weights * is_positive)
    share = float(found[-1] / weights.sum())
    return PrecisionRecallCurve(
        positive, share, thresholds[kept], found / (reached @ weights), found / found[-1]
    )


def _f1(totals: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _ratio(2 * totals @ (_IS_TRUE * predicted), totals @ (_IS_TRUE + predicted))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where there is no whole, as for the precision of a class that is never predicted."""
    return np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 0)


def _summary(values: np.ndarray, error: float = 0.05) -> Estimate:
    """From the observed value, which comes first, and the draws."""
    if np.isnan(estimate := float(values[0])):
        return Estimate()
    low, high = np.nanquantile(values[1:], [error / 2, 1 - error / 2]).tolist()
    return Estimate(estimate, (min(low, estimate), max(high, estimate)))
