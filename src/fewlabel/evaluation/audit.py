"""The verdict from labels for random rows, most of them among those where two models disagree.

The gain is the share of rows on which they disagree, times the lead among those. Rows on which
they agree add only to the accuracy.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fewlabel.core.wording import counted
from fewlabel.data import UNLABELED
from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.intervals import paired, widened, wilson

_AGREEING_SHARE = 0.2
_NEGLIGIBLE = 0.02  # of the pool, for a part that has no answer
# The chances of error of all looks sum to 5%, so auditing until the verdict is clear is fair.
_ERROR, _FIRST_ERROR = 0.05, 0.035


@dataclass(frozen=True)
class Stratum:
    """The rows drawn from one part of the pool. `truth` is UNLABELED for one that was skipped."""

    size: int  # of the whole part
    own: np.ndarray
    baseline: np.ndarray
    truth: np.ndarray

    @property
    def skipped(self) -> int:
        return int((self.truth == UNLABELED).sum())

    def accuracy(self, predicted: np.ndarray, z: float) -> tuple[float, float, float]:
        """The estimate and its interval, in which skipped rows are all wrong or all right."""
        drawn, right = len(self.truth), int((predicted == self.truth).sum())
        if drawn == self.skipped:
            return 0.5, 0.0, 1.0
        low, high = (wilson(count / drawn, drawn, z) for count in (right, right + self.skipped))
        return right / (drawn - self.skipped), low[0], high[1]

    def lead(self, z: float) -> tuple[float, float, float]:
        drawn, skipped = len(self.truth), self.skipped
        if drawn == skipped:
            return 0.0, -1.0, 1.0
        wins, losses = (int((each == self.truth).sum()) for each in (self.own, self.baseline))
        low = paired(wins / drawn, (losses + skipped) / drawn, drawn, z)[0]
        high = paired((wins + skipped) / drawn, losses / drawn, drawn, z)[1]
        lead = (wins - losses) / (drawn - skipped)
        return lead, min(low, lead), max(high, lead)


def allocation(size: int, disagreeing: int, agreeing: int) -> tuple[int, int]:
    """How many of `size` rows to draw from each, given how many are left there."""
    first = min(disagreeing, size - min(agreeing, round(_AGREEING_SHARE * size)))
    return first, min(agreeing, size - first)


def error_of_look(look: int) -> float:
    return _FIRST_ERROR if look == 1 else (_ERROR - _FIRST_ERROR) / (look * (look - 1))


def assess_audit(
    differ: Stratum, agree: Stratum, looks: tuple[int, int], has_baseline: bool
) -> Assessment:
    """`looks` counts the answered audits that had rows of `differ`, and all of them."""
    z_of_gain, z = (float(ndtri(1 - error_of_look(max(1, look)) / 2)) for look in looks)
    rows = differ.size + agree.size
    share = differ.size / rows
    least, most = wilson(share, rows, z_of_gain) if has_baseline else (0.0, 0.0)

    def accuracy(predicted: np.ndarray) -> Estimate:
        parts = np.array([differ.accuracy(predicted, z), agree.accuracy(agree.own, z)])
        weights = np.array([share, 1 - share])
        estimate = float(weights @ parts[:, 0])
        margins = weights[:, None] * np.abs(parts[:, 1:] - parts[:, :1])
        # Skipped rows may lean the same way in both parts, so their margins add up.
        below, above = margins.sum(axis=0) if skipped else np.hypot(*margins)
        doubt = (most - share) * abs(parts[0, 0] - parts[1, 0])
        low, high = widened((estimate - below, estimate + above), estimate, doubt, doubt)
        unchecked = weights @ [len(part.truth) == part.skipped for part in (differ, agree)]
        return Estimate(
            estimate if unchecked < _NEGLIGIBLE else None, (max(0.0, low), min(1.0, high))
        )

    skipped, baseline_accuracy, gain = differ.skipped + agree.skipped, Estimate(), Estimate()
    if has_baseline:
        lead, low, high = differ.lead(z_of_gain)
        ends = _times(low, lead, share, least, most), -_times(-high, -lead, share, least, most)
        baseline_accuracy, gain = accuracy(differ.baseline), Estimate(share * lead, ends)
    notes = []
    if skipped:
        notes.append(
            f"{counted(skipped, 'drawn row')} got no label. The intervals allow for the worst and "
            "the best that those could be, so labeling them narrows both."
        )
    checked = len(differ.truth) + len(agree.truth) - skipped
    figures = accuracy(differ.own), baseline_accuracy, gain
    return Assessment(
        "audit", checked, *figures, notes=notes, is_final=len(differ.truth) == differ.size
    )


def _times(low: float, lead: float, share: float, least: float, most: float) -> float:
    """The lower end for lead times share. It has the sign of `low`, whatever the share is."""
    doubt = (share - least if lead > 0 else most - share) * abs(lead)
    if share == 0:
        return low * most
    joint = share * lead - float(np.hypot(share * (lead - low), doubt))
    return max(joint, low * (least if low > 0 else most))
