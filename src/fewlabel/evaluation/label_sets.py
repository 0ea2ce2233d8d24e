"""Micro-F1, macro-F1 and each label's figures, for several labels a row.

The intervals come from a Bayesian bootstrap of whole rows, since a row's labels err together.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fewlabel.data.labels.multilabel.forms import set_masks
from fewlabel.evaluation import audit, strata
from fewlabel.evaluation.assessment import Assessment, Basis, Estimate
from fewlabel.evaluation.class_metrics import Tally
from fewlabel.evaluation.intervals import wilson
from fewlabel.evaluation.strata import Rows
from fewlabel.evaluation.verdict import LEARNING_ALLOWANCE, VARIANCE_INFLATION
from fewlabel.model.objective import Objective

_FEWEST_DRAWS, _MOST_DRAWS, _MOST_WEIGHTS = 200, 2000, 10_000_000
_F1_FIGURES = ("f1", "baseline_f1", "macro_f1", "baseline_macro_f1", "gain")


def assess_sets(
    basis: Basis,
    truth: np.ndarray,
    own: np.ndarray,
    baseline: np.ndarray | None,
    units: np.ndarray | None = None,
    design_effect: float = 1.0,
) -> Assessment:
    """Assess a model and its baseline on equally weighted rows. Accuracy is that of whole sets.

    Parameters
    ----------
    truth : shape (rows, labels); 1, 0, or NaN for unknown. A further column may say that a row has
        a label that the model lacks, which counts against all but macro-F1.
    own, baseline : masks of the predicted labels.
    units : equal numbers for rows that are not independent.
    design_effect : so many units say as much as one independent row.
    """
    units = np.arange(len(truth)) if units is None else np.unique(units, return_inverse=True)[1]
    weights = _weights(units.max() + 1, design_effect)[:, units]
    found = _f1_figures(truth, own, baseline, weights, design_effect)

    def exact(predicted: np.ndarray | None) -> Estimate:
        if predicted is None:
            return Estimate()
        share = float(np.mean(~(truth == ~_padded(predicted, truth)).any(axis=1)))
        return Estimate(share, wilson(share, (units.max() + 1) / design_effect))

    accuracies = {"accuracy": exact(own), "baseline_accuracy": exact(baseline)}
    return replace(found, basis=basis, checked=len(truth), **accuracies)  # type: ignore[arg-type]


def assess_held_out(
    truth: np.ndarray, own: np.ndarray, baseline: np.ndarray | None, units: np.ndarray
) -> Assessment:
    """Assess out-of-fold predictions, and allow for the final model's further labels."""
    found = assess_sets("cross-validation", truth, own, baseline, units, VARIANCE_INFLATION)

    counts = (truth == 1).sum(axis=0)
    # Holding a row out takes a large share of a rare label's examples, and macro-F1 feels that.
    lost = float(np.mean(1 / counts[counts > 0])) / 2 if counts.any() else 0.0

    def raised(figure: Estimate, more: float) -> Estimate:
        low, high = figure.interval or (0, 0)
        high += (LEARNING_ALLOWANCE + more) * (1 - high)
        return replace(figure, interval=figure.interval and (low, high))

    figures: dict = {
        name: raised(getattr(found, name), lost if "macro" in name else 0) for name in audit.SCORES
    }
    return replace(found, **figures)


def assess_scores(pool: Rows, checked: Rows, classes: int, objective: Objective) -> Assessment:
    """As `audit.assess_scores`, for rows whose classes are `set_codes`."""
    accuracy, baseline_accuracy, _ = strata.accuracy(pool, checked)
    return replace(
        _in_strata(pool, checked, classes, 0.05),
        checked=int((~checked.skipped).sum()),
        accuracy=accuracy,
        baseline_accuracy=baseline_accuracy,
        gain=Estimate(),
        notes=audit.on_skipped(checked),
    )


def assess_gain(
    pool: Rows, checked: Rows, classes: int, objective: Objective, look: int
) -> Estimate:
    """As `audit.assess_gain`: the gain in micro-F1."""
    return _in_strata(pool, checked, classes, audit.error_of_look(look)).gain


def _in_strata(pool: Rows, checked: Rows, labels: int, error: float) -> Assessment:
    """The F1 figures on the pool. The intervals allow for good and bad answers to skipped rows."""

    def assessed(rows: Rows) -> Assessment:
        weights = _weights(len(rows), 1.0)
        for stratum in np.unique(rows.stratum):
            part, size = rows.stratum == stratum, np.sum(pool.stratum == stratum)
            weights[:, part] *= size / part.sum()
        own, baseline = (set_masks(codes, labels) for codes in (rows.own, rows.baseline))
        truth = set_masks(rows.truth, labels + 1)
        return _f1_figures(truth, own, baseline, weights, len(pool) / len(rows), error)

    answered = checked[~checked.skipped]
    if np.isin(pool.stratum, answered.stratum).mean() < 0.98:
        return Assessment("audit", metric="f1")
    found = [assessed(answered)]
    if checked.skipped.any():
        guesses = checked.own, checked.baseline, np.full(len(checked), 1 << labels, object)
        found += [assessed(checked.answered_with(each)) for each in guesses]
    figures: dict = {}
    for name in _F1_FIGURES:
        ends = [end for each in found for end in getattr(each, name).interval or ()]
        estimate = getattr(found[0], name).estimate
        figures[name] = (
            Estimate() if estimate is None else Estimate(estimate, (min(ends), max(ends)))
        )
    return Assessment("audit", metric="f1", **figures)


def _weights(rows: int, design_effect: float) -> np.ndarray:
    """A weight of 1 for each row, and then random ones, shape (1 + draws, rows)."""
    draws = np.clip(_MOST_WEIGHTS // rows, _FEWEST_DRAWS, _MOST_DRAWS)
    random = np.random.default_rng(0).gamma(1 / design_effect, design_effect, (draws, rows))
    return np.vstack([np.ones(rows), random])


def _padded(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.pad(predicted, [(0, 0), (0, truth.shape[1] - predicted.shape[1])])


def _f1_figures(
    truth: np.ndarray,
    own: np.ndarray,
    baseline: np.ndarray | None,
    weights: np.ndarray,
    row_weight: float,
    error: float = 0.05,
) -> Assessment:
    """`row_weight` is what one more independent row would weigh."""
    by_own, by_baseline = (_padded(e, truth) for e in (own, own if baseline is None else baseline))
    kinds = (4 * (truth == 1) + 2 * by_own + by_baseline) * ~np.isnan(truth)  # as in `Tally`
    row, label = np.nonzero(kinds)
    places = (np.ones(len(row)), (row, 8 * label + kinds[row, label]))
    totals = weights @ sparse.csr_array(places, (len(truth), 8 * truth.shape[1]))
    totals = totals.reshape(len(weights), -1, 8)

    def tally(totals: np.ndarray) -> Tally:
        return Tally(totals, np.full(totals.shape[1:], row_weight))

    each, pooled = tally(totals[:, : own.shape[1]]), tally(totals.sum(axis=1, keepdims=True))
    f1, baseline_f1, gain = pooled.f1(np.flatnonzero(pooled.masses), error)
    macro_f1, baseline_macro_f1, _ = each.f1(np.flatnonzero(each.masses))
    precision, recall, class_f1 = each.by_class()
    found = Assessment("none", metric="f1", f1=f1, macro_f1=macro_f1)
    found = replace(found, precision=precision, recall=recall, class_f1=class_f1)
    if baseline is None:
        return found
    return replace(found, baseline_f1=baseline_f1, baseline_macro_f1=baseline_macro_f1, gain=gain)
