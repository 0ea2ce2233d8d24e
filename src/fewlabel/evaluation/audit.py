"""One assessment from all the evidence on a model: audits, test files and cross-validation.

Two models differ only where they disagree, so an audit of the verdict draws most of its rows there.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fewlabel.core.wording import counted
from fewlabel.evaluation import strata
from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.objective import Objective
from fewlabel.evaluation.strata import Rows

_AGREEING_SHARE = 0.2  # of an audit, for each stratum in which the models agree
# The chances of error of all looks sum to 5%, so auditing until the verdict is clear is fair.
_ERROR, _FIRST_ERROR = 0.05, 0.035
SCORES = ("accuracy", "baseline_accuracy", "f1", "baseline_f1", "macro_f1", "baseline_macro_f1")


def allocation(size: int, left: list[int]) -> list[int]:
    """How many of `size` rows to draw from each stratum, given how many are `left` there.

    The first stratum is where the models disagree. What one lacks, the others make up.
    """
    drawn = [0, *(min(rows, round(_AGREEING_SHARE * size)) for rows in left[1:])]
    for index, rows in enumerate(left):
        drawn[index] = min(rows, drawn[index] + size - sum(drawn))
    return drawn


def error_of_look(look: int) -> float:
    """The chance of error of the gain's interval after this many audits."""
    return _FIRST_ERROR if look <= 1 else (_ERROR - _FIRST_ERROR) / (look * (look - 1))


def assess_scores(pool: Rows, checked: Rows, classes: int, objective: Objective) -> Assessment:
    """The accuracy and F1 of both models on the `pool`, from its `checked` rows."""
    accuracy, baseline_accuracy, _ = strata.accuracy(pool, checked)
    f1, baseline_f1, _ = strata.f1(pool, checked, classes, objective.positive, _ERROR)
    return Assessment(
        "audit",
        int((~checked.skipped).sum()),
        accuracy,
        baseline_accuracy,
        notes=on_skipped(checked),
        metric=objective.metric or "accuracy",
        f1=f1,
        baseline_f1=baseline_f1,
    )


def on_skipped(checked: Rows) -> list[str]:
    """A note on any rows that were drawn and got no answer."""
    if not (skipped := int(checked.skipped.sum())):
        return []
    return [
        f"{counted(skipped, 'drawn row')} got no label. The intervals allow for the worst and "
        "the best that those could be, so labeling them narrows both."
    ]


def assess_gain(
    pool: Rows, checked: Rows, classes: int, objective: Objective, look: int
) -> Estimate:
    """The gain in the objective's metric. `look` counts the audits that were answered."""
    if objective.metric == "f1":
        return strata.f1(pool, checked, classes, objective.positive, error_of_look(look))[2]
    return strata.accuracy(pool, checked, error_of_look(look))[2]


def is_settled(
    pool: Rows,
    checked: Rows,
    classes: int,
    objective: Objective,
    look: int,
    assess_gain: Callable[..., Estimate] = assess_gain,
) -> bool:
    """Whether the verdict is the same, however the rows without an answer are answered."""
    gains = (
        assess_gain(pool, checked.answered_with(favored), classes, objective, look)
        for favored in (checked.own, checked.baseline)
    )
    return len({Assessment("audit", gain=gain).outcome for gain in gains}) == 1


def with_test(found: Assessment, test: Assessment) -> Assessment:
    """Keep each score of the `test` rows alone that is more precise than that of all rows.

    That happens where many rows of an audit were skipped.
    """
    scores = {key: min(getattr(found, key), getattr(test, key), key=_width) for key in SCORES}
    return replace(found, **scores, tested=test.checked)


def with_earlier(found: Assessment, earlier: Assessment, is_partial: bool = False) -> Assessment:
    """Average the scores with those of cross-validation, unless the checked rows refute that.

    If part of the pool has no checked row, its figures are bounds and no second estimate. They
    then only trim the earlier intervals.
    """
    if _contradicts(found.accuracy, earlier.accuracy):
        note = (
            f"The checked rows contradict the fit's own estimate of {earlier.accuracy.estimate:.0%}"
            ", so it is set aside. The labeled rows may not be typical of the others."
        )
        return replace(found, notes=[*found.notes, note])
    scores: dict[str, Any] = {
        key: (_trimmed if is_partial else _averaged)(getattr(found, key), getattr(earlier, key))
        for key in SCORES
    }
    notes = found.notes
    if scores["accuracy"] != found.accuracy:
        notes = [*notes, "The accuracy and F1 also count the fit's own estimate."]
    return replace(found, **scores, notes=notes)


def _trimmed(bounds: Estimate, earlier: Estimate) -> Estimate:
    """The earlier estimate within the overlap of both intervals."""
    if earlier.estimate is None or earlier.interval is None:
        return bounds
    least, most = bounds.interval or (0.0, 1.0)
    low, high = max(least, earlier.interval[0]), min(most, earlier.interval[1])
    return Estimate(min(max(earlier.estimate, low), high), (low, high)) if low < high else bounds


def _averaged(checked: Estimate, earlier: Estimate) -> Estimate:
    """The inverse-variance mean of two independent estimates, and never wider than either."""
    if earlier.estimate is None or _contradicts(checked, earlier):
        return checked
    if checked.estimate is None:
        return earlier
    intervals = np.array([checked.interval, earlier.interval])
    # On the arcsine scale, a width tells the number of rows, even for a share near 0 or 1.
    weights = 1 / (np.diff(np.arcsin(np.sqrt(intervals.clip(0, 1))))[:, 0] ** 2 + 1e-12)
    weights /= weights.sum()
    estimates = np.array([checked.estimate, earlier.estimate])
    margins = intervals - estimates[:, None]
    mean, (below, above) = float(weights @ estimates), np.hypot(*(weights[:, None] * margins))
    scale = min(1.0, min(_width(checked), _width(earlier)) / max(below + above, 1e-12))
    return Estimate(mean, (float(mean - scale * below), float(mean + scale * above)))


def _contradicts(one: Estimate, other: Estimate) -> bool:
    """Whether two independent estimates differ by more than their margins explain."""
    if one.estimate is None or other.estimate is None or not (one.interval and other.interval):
        return False
    if one.estimate > other.estimate:
        return _contradicts(other, one)
    margin = math.hypot(one.interval[1] - one.estimate, other.estimate - other.interval[0])
    return other.estimate - one.estimate > margin


def _width(figure: Estimate) -> float:
    known = figure.estimate is not None and figure.interval
    return known[1] - known[0] if known else math.inf
