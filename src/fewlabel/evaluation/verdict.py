"""Turns predictions for rows of known class into an assessment."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core.wording import counted
from fewlabel.evaluation.assessment import Assessment, Estimate, Majority
from fewlabel.evaluation.class_metrics import Tally, precision_recall_curve
from fewlabel.evaluation.intervals import paired, widened, wilson
from fewlabel.evaluation.label_shift import LabelShift, class_weights
from fewlabel.model.objective import Objective

# Folds share their training rows, so their errors are not independent (Bates et al., 2023).
VARIANCE_INFLATION = 1.4
# The final model has a quarter more labels than a fold's, which cuts errors by up to this share.
LEARNING_ALLOWANCE = 0.12
_ACCURACY = Objective()


def assess_on_test(
    truth: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray | None,
    classes: int,
    notes: list[str],
    objective: Objective = _ACCURACY,
    probabilities: np.ndarray | None = None,
) -> Assessment:
    """Assess the classes that a model and its baseline predict for independent test rows.

    A negative `truth` is a class that the model does not know, and counts as an error. The
    model's `probabilities`, of shape (rows, classes), give the precision-recall curve.
    """
    right = predicted == truth
    assessment = Assessment("test", len(truth), _share(right), notes=notes)
    if baseline is not None:
        baseline_right = baseline == truth
        wins, losses = (right > baseline_right).mean(), (right < baseline_right).mean()
        gain = Estimate(float(wins - losses), paired(wins, losses, len(truth)))
        assessment = replace(assessment, baseline_accuracy=_share(baseline_right), gain=gain)
    rows = _CheckedRows(truth, classes, [np.ones(len(truth))])
    return rows.with_class_figures(assessment, predicted, baseline, objective, probabilities)


@dataclass(frozen=True)
class _CheckedRows:
    """Rows of known class. See `Tally.of` for the attributes."""

    truth: np.ndarray
    classes: int
    weightings: list[np.ndarray]
    design_effect: float = 1.0

    def with_class_figures(
        self,
        assessment: Assessment,
        predicted: np.ndarray,
        baseline: np.ndarray | None,
        objective: Objective,
        probabilities: np.ndarray | None,
    ) -> Assessment:
        """Add precision, recall, F1 and confusions. If the aim is F1, the gain becomes its gain."""
        truth, weights, positive = self.truth, self.weightings[0], objective.positive
        other = predicted if baseline is None else baseline
        tally = Tally.of(truth, predicted, other, self.classes, self.weightings, self.design_effect)
        scored = np.flatnonzero(tally.masses)
        if positive is not None:
            scored = scored[scored == positive]
        f1, baseline_f1, gain = tally.f1(scored)
        if baseline is None:
            baseline_f1 = gain = Estimate()
        if objective.metric == "f1":
            assessment = replace(assessment, metric="f1", gain=gain)

        commonest, share = int(tally.masses.argmax()), float(tally.masses.max() / weights.sum())
        majority_f1 = 2 * share / (1 + share) / len(scored) if commonest in scored else 0.0
        curve = None
        if self.classes == 2 and len(scored) == 1 and probabilities is not None:
            curve = precision_recall_curve(truth, probabilities, weights, int(scored[0]))
        confusions = np.zeros((self.classes, self.classes), dtype=int)
        np.add.at(confusions, (truth[truth >= 0], predicted[truth >= 0]), 1)
        precision, recall, class_f1 = tally.by_class()
        return replace(
            assessment,
            f1=f1,
            baseline_f1=baseline_f1,
            precision=precision,
            recall=recall,
            class_f1=class_f1,
            confusions=confusions,
            majority=Majority(commonest, share, majority_f1),
            curve=curve,
        )


@dataclass(frozen=True)
class HeldOut:
    """Labeled rows that cross-validation predicted, weighted to stand for the pool."""

    truth: np.ndarray
    units: np.ndarray  # rows of one unit are duplicates or share a group
    counts: np.ndarray  # all labels of each class, held out or not
    shift: LabelShift
    spared: np.ndarray | None = None  # the classes that could be held out, if these are a sample

    def assess(
        self,
        predicted: np.ndarray,
        baseline: np.ndarray | None,
        differs: np.ndarray,
        objective: Objective = _ACCURACY,
        probabilities: np.ndarray | None = None,
    ) -> Assessment:
        """Assess the out-of-fold classes of a model and its baseline.

        `differs` marks the unlabeled rows on which the final model and baseline disagree. The
        model's out-of-fold `probabilities` give the precision-recall curve.
        """
        right, shift = predicted == self.truth, self.shift
        assessment = Assessment(
            "cross-validation", len(self.truth), self.accuracy(predicted), notes=self._notes()
        )
        if baseline is not None:
            gain = self._gain(right, baseline == self.truth, differs)
            assessment = replace(assessment, baseline_accuracy=self.accuracy(baseline), gain=gain)
        weightings = [class_weights(s, self.truth) for s in (shift.shares, *shift.alternatives)]
        design_effect = 1 / (weightings[0] @ weightings[0]) / self._size(right.astype(float))
        rows = _CheckedRows(self.truth, len(self.counts), weightings, design_effect)
        assessment = rows.with_class_figures(
            assessment, predicted, baseline, objective, probabilities
        )
        # Changing one row in a hundred moves accuracy by at most a point, and a class's F1 by at
        # most two points over its share.
        reach = 2 / shift.shares.min() if assessment.metric == "f1" else 1.0
        return replace(assessment, gain=_within_disagreement(assessment.gain, differs, reach))

    def accuracy(self, predicted: np.ndarray) -> Estimate:
        """The accuracy on the pool of a model that predicts these classes for the rows."""
        right = (predicted == self.truth).astype(float)
        share, below, above = self._mean(right)
        seen = 1 - self._unseen
        estimate = seen * share
        interval = wilson(estimate, self._size(right) / seen)
        unchecked = self._unchecked_share()
        low, high = widened(
            interval, estimate, below + unchecked * share, above + unchecked * (1 - share)
        )
        high += LEARNING_ALLOWANCE * max(0, seen - high)
        return Estimate(estimate, (max(0.0, low), min(1.0, high)))

    def _gain(self, right: np.ndarray, baseline_right: np.ndarray, differs: np.ndarray) -> Estimate:
        most = wilson(float(differs.mean()), len(differs))[1]
        difference = right.astype(float) - baseline_right
        weights, seen = self._weights, 1 - self._unseen
        wins, losses = (seen * weights @ (sign * difference > 0) for sign in (1, -1))
        gain, below, above = self._mean(difference)
        interval = paired(wins, losses, self._size(difference) / seen)
        unchecked = self._unchecked_share() * most
        interval = widened(interval, seen * gain, below + unchecked, above + unchecked)
        return Estimate(seen * gain, interval)

    @property
    def _unseen(self) -> float:
        return self.shift.unseen

    @property
    def _weights(self) -> np.ndarray:
        return class_weights(self.shift.shares, self.truth)

    def _mean(self, values: np.ndarray) -> tuple[float, float, float]:
        """The weighted mean, and how far other plausible shares put it below and above."""
        means = [
            class_weights(s, self.truth) @ values
            for s in (self.shift.shares, *self.shift.alternatives)
        ]
        mean = float(np.clip(means[0], values.min(), values.max()))
        return mean, max(0.0, mean - min(means)), max(0.0, max(means) - mean)

    def _size(self, values: np.ndarray) -> float:
        """The number of independent, equally weighted rows that would say as much."""
        weights = self._weights
        errors = weights * (values - weights @ values)
        by_unit, by_row = (np.bincount(self.units, errors) ** 2).sum(), (errors**2).sum()
        rows, units = 1 / (weights**2).sum(), 1 / (np.bincount(self.units, weights) ** 2).sum()
        # Values that never differ cannot show how alike a unit's rows are, so assume the worst.
        size = rows * by_row / max(by_unit, by_row) if by_row > 1e-18 else units
        return float(size / VARIANCE_INFLATION)

    def _unchecked(self) -> np.ndarray:
        if self.spared is not None:
            return ~self.spared
        return np.bincount(self.truth, minlength=len(self.counts)) == 0

    def _unchecked_share(self) -> float:
        """The part of the pool about which nothing is known. Single labels in a random sample
        are no such part: classes with two labels were checked with just one."""
        share = self.shift.shares[self._unchecked()].sum()
        return max(0.0, float(share) - self._unseen)

    def _notes(self) -> list[str]:
        notes = []
        if unchecked := int(self._unchecked().sum()):
            notes.append(
                f"{counted(unchecked, 'class', 'classes')} had no label to spare for checking."
            )
        if (unseen := self._unseen) >= 0.01:
            notes.append(
                f"Classes with a single label suggest that about {unseen:.0%} of the rows belong "
                "to classes with none. The estimate counts those rows as errors."
            )
        return notes


def _share(right: np.ndarray) -> Estimate:
    if len(right) == 0:
        return Estimate()
    return Estimate(float(right.mean()), wilson(float(right.mean()), len(right)))


def _within_disagreement(gain: Estimate, differs: np.ndarray, reach: float) -> Estimate:
    """Two models cannot be further apart than they disagree, times the metric's `reach`.

    If the folds claim more, they are wrong about the final models, and the interval moves with
    the estimate.
    """
    if gain.estimate is None or gain.interval is None:
        return gain
    disagreement = float(differs.mean())
    most = min(1.0, reach * wilson(disagreement, len(differs))[1])
    estimate = float(np.clip(gain.estimate, -reach * disagreement, reach * disagreement))
    low, high = (end + estimate - gain.estimate for end in gain.interval)
    return Estimate(estimate, (max(-most, low), min(most, high)))
