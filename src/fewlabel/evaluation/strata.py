"""Accuracy and F1 on a pool, from checked rows that are a random sample within each stratum.

Predictions are known for the whole pool, so only three chances in each stratum are unknown: that
the model is right, that the baseline alone is, and that neither is. Intervals are quantiles of
their posterior under a flat prior that weighs as much as two rows in each stratum.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

from fewlabel.data import UNKNOWN_CLASS, UNLABELED
from fewlabel.evaluation.assessment import Estimate

# Enough draws that 75 lie beyond each end of an interval, as far as time allows.
_DRAWS_OUTSIDE, _FEWEST_DRAWS, _MOST_DRAWS_TIMES_GROUPS = 150, 1000, 300_000
_PRIOR_ROWS = 2
_MOST_UNCHECKED = 0.5  # If more of the pool lies in strata without an answer, there is no estimate.

Figures = tuple[Estimate, Estimate, Estimate]  # of the model, of the baseline, and the gain


@dataclass(frozen=True)
class Rows:
    """What two models predict for some rows. Each attribute has one value for each row.

    Attributes
    ----------
    own, baseline : the classes that the model and its baseline predict.
    confidence : the model's.
    truth : the checked class. It is UNLABELED for a row that was skipped or never drawn.
    stratum : any integer. Within a stratum, every row had the same chance to be checked.
    """

    own: np.ndarray
    baseline: np.ndarray
    confidence: np.ndarray
    truth: np.ndarray
    stratum: np.ndarray

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, which: np.ndarray) -> "Rows":
        return Rows(*(getattr(self, each.name)[which] for each in fields(self)))

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(*(np.r_[getattr(self, f.name), getattr(other, f.name)] for f in fields(self)))

    @property
    def skipped(self) -> np.ndarray:
        """Whether each row lacks an answer."""
        return self.truth == UNLABELED

    def answered_with(self, classes: np.ndarray) -> "Rows":
        """With these classes as the answers for the skipped rows."""
        return replace(self, truth=np.where(self.skipped, classes, self.truth))


def accuracy(pool: Rows, checked: Rows, error: float = 0.05) -> Figures:
    """The accuracies and their difference, with intervals that miss with a chance of `error`."""

    def simplified(rows: Rows) -> Rows:
        """The model always says 0, the baseline 0 or 1, and 2 is any other class."""
        outcomes = [rows.skipped, rows.truth == rows.own, rows.truth == rows.baseline]
        truth, differs = np.select(outcomes, [UNLABELED, 0, 1], 2), rows.own != rows.baseline
        return _split(replace(rows, own=0 * truth, baseline=differs.astype(int), truth=truth))

    return _figures(simplified(pool), simplified(checked), 3, None, error)


def f1(pool: Rows, checked: Rows, classes: int, positive: int | None, error: float) -> Figures:
    """The same for the F1 of the `positive` class, or if that is None, the mean over classes."""
    if positive is None:
        return _figures(pool, checked, classes, np.union1d(pool.own, pool.baseline), error)

    def binary(rows: Rows) -> Rows:
        own, baseline, truth = (
            (each == positive).astype(int) for each in (rows.own, rows.baseline, rows.truth)
        )
        truth[rows.skipped] = UNLABELED
        return _split(replace(rows, own=own, baseline=baseline, truth=truth))

    return _figures(binary(pool), binary(checked), 2, np.array([1]), error)


def _split(rows: Rows) -> Rows:
    """With a stratum for each pair of predictions, which must be 0 or 1."""
    return replace(rows, stratum=4 * rows.stratum + 2 * rows.own + rows.baseline)


def _figures(
    pool: Rows, checked: Rows, classes: int, scored: np.ndarray | None, error: float
) -> Figures:
    """The mean F1 of the `scored` classes, or accuracy. Intervals allow for any skipped answer."""
    answered = checked[~checked.skipped]
    draws = [_scores(pool, answered, classes, scored, error)]
    estimates = draws[0][:, 0].tolist()
    if checked.skipped.any():
        wrong = 1 - checked.own if classes == 2 else np.full(len(checked), UNKNOWN_CLASS)
        worst = np.where(checked.own == checked.baseline, wrong, checked.baseline)
        draws += [
            _scores(pool, checked.answered_with(each), classes, scored, error)
            for each in (checked.own, worst, wrong)
        ]
    tails = np.quantile(np.array(draws)[..., 1:], [error / 2, 1 - error / 2], axis=2)
    is_known = np.isin(pool.stratum, answered.stratum).mean() >= 1 - _MOST_UNCHECKED
    own, baseline, gain = (
        Estimate(estimate, (min(float(low), estimate), max(float(high), estimate)))
        for estimate, low, high in zip(
            estimates, tails[0].min(axis=0), tails[1].max(axis=0), strict=True
        )
    )
    if not is_known:
        own, baseline = replace(own, estimate=None), replace(baseline, estimate=None)
    return own, baseline, gain


def _scores(
    pool: Rows, checked: Rows, classes: int, scored: np.ndarray | None, error: float
) -> np.ndarray:
    """The two models' scores and the gain, of shape (3, 1 + draws). The estimate comes first."""
    keys = np.vstack([np.c_[rows.stratum, rows.own, rows.baseline] for rows in (pool, checked)])
    groups, group = np.unique(keys, axis=0, return_inverse=True)
    of_pool, of_checked = np.split(group.ravel(), [len(pool)])
    sizes = np.bincount(of_pool, minlength=len(groups))
    outcome = np.select(
        [checked.truth == checked.own, checked.truth == checked.baseline], [0, 1], 2
    )
    counts = np.zeros((len(groups), 3))
    np.add.at(counts, (of_checked, outcome), 1)

    rng = np.random.default_rng(0)
    draws = int(
        max(_FEWEST_DRAWS, min(_DRAWS_OUTSIDE / error, _MOST_DRAWS_TIMES_GROUPS / len(groups)))
    )
    # The pool is itself a sample of the rows to come, so the sizes of its groups vary too.
    masses = np.vstack([sizes, rng.gamma(sizes, size=(draws, len(groups)))])
    by_own, by_baseline = (
        sparse.csr_array((np.ones(len(each)), (np.arange(len(each)), each)), (len(each), classes))
        for each in groups.T[1:]
    )
    differs = groups[:, 1] != groups[:, 2]
    possible = np.c_[np.ones(len(groups)), differs, ~differs | (classes > 2)]
    found = np.zeros((3, 1 + draws, classes))  # true rows, by class and by who predicts them
    for stratum in np.unique(groups[:, 0]):
        part = np.flatnonzero(groups[:, 0] == stratum)
        confidence = float(pool.confidence[pool.stratum == stratum].mean())
        rows = masses[:, part] * _chances(counts[part], possible[part], confidence, draws, rng)
        both = rows[0] * ~differs[part]
        found[0] += rows[0] @ by_own[part]
        found[1] += (rows[1] + both) @ by_baseline[part]
        # Rows that both models miss go to the other classes, mostly to those that checked ones had.
        missed = checked.truth[(checked.stratum == stratum) & (outcome == 2) & (checked.truth >= 0)]
        others = np.bincount(missed, minlength=classes) + 0.501 - 0.5 * by_own[part].mean(axis=0)
        spread = _dirichlet(others, others, draws, rng)
        found[2] += rows[0] @ by_own[part] + rows[1] @ by_baseline[part]
        found[2] += rows[2].sum(axis=1, keepdims=True) * spread
    if scored is None:
        own, baseline = found[:2].sum(axis=2) / masses.sum(axis=1)
    else:
        own, baseline = (
            (2 * right / np.maximum(masses @ by + found[2], 1e-9))[:, scored].mean(axis=1)
            for right, by in ((found[0], by_own), (found[1], by_baseline))
        )
    return np.array([own, baseline, own - baseline])


def _chances(
    counts: np.ndarray,
    possible: np.ndarray,
    confidence: float,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The chances of the three outcomes in one stratum's groups: shape (3, 1 + draws, groups).

    The estimate leans a little on the model's mean `confidence`, so that ten right rows do not
    make it 100%. The draws, and so the intervals, do not. Most pairs of many classes have no
    checked row, so each group leans on its whole stratum.
    """
    groups, total, outcomes = len(counts), counts.sum(axis=0), possible.max(axis=0)
    expected = np.r_[confidence, (1 - confidence) * outcomes[1:] / outcomes[1:].sum()]
    even = outcomes / outcomes.sum()
    shared = _dirichlet(total + _PRIOR_ROWS * expected, total + _PRIOR_ROWS * even, draws, rng)[
        :, None
    ]
    if groups == 1:
        return shared.transpose(2, 0, 1)
    weights = (counts + shared) * possible + 1e-9
    weights[1:] = rng.gamma(weights[1:]) + 1e-12 * weights[1:]
    return (weights / weights.sum(axis=2, keepdims=True)).transpose(2, 0, 1)


def _dirichlet(
    estimate: np.ndarray, posterior: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """The shares of the counts in `estimate`, and then draws from the Dirichlet `posterior`."""
    weights = np.vstack([estimate, rng.gamma(posterior, size=(draws, len(posterior)))])
    return weights / weights.sum(axis=1, keepdims=True)
