"""Turns predictions for rows of known class into an assessment."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.wording import counted
from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.intervals import paired, widened, wilson
from fewlabel.evaluation.label_shift import LabelShift, class_weights

# Folds share their training rows, so their errors are not independent (Bates et al., 2023).
VARIANCE_INFLATION = 1.4
# The final model has a quarter more labels than a fold's, which cuts errors by up to this share.
LEARNING_ALLOWANCE = 0.12


def assess_on_test(
    truth: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray | None,
    classes: int,
    notes: list[str],
) -> Assessment:
    """A negative `truth` is a class that the model does not know, and counts as an error."""
    right = predicted == truth
    baseline_accuracy = gain = Estimate()
    if baseline is not None:
        baseline_right = baseline == truth
        wins, losses = (right > baseline_right).mean(), (right < baseline_right).mean()
        baseline_accuracy = _share(baseline_right)
        gain = Estimate(float(wins - losses), paired(wins, losses, len(truth)))
    recall, confusions = _by_class(truth, predicted, classes)
    return Assessment(
        "test", len(truth), _share(right), baseline_accuracy, gain, recall, confusions, notes
    )


@dataclass(frozen=True)
class HeldOut:
    """Labeled rows that cross-validation predicted, weighted to stand for the pool."""

    truth: np.ndarray
    units: np.ndarray  # rows of one unit are duplicates or share a group
    counts: np.ndarray  # all labels of each class, held out or not
    shift: LabelShift

    def assess(
        self, predicted: np.ndarray, baseline: np.ndarray | None, differs: np.ndarray
    ) -> Assessment:
        """`differs` marks the unlabeled rows on which the final model and baseline disagree."""
        baseline_accuracy = gain = Estimate()
        if baseline is not None:
            baseline_accuracy = self.accuracy(baseline)
            gain = self._gain(predicted == self.truth, baseline == self.truth, differs)
        recall, confusions = _by_class(self.truth, predicted, len(self.counts))
        return Assessment(
            "cross-validation",
            len(self.truth),
            self.accuracy(predicted),
            baseline_accuracy,
            gain,
            recall,
            confusions,
            self._notes(),
        )

    def accuracy(self, predicted: np.ndarray) -> Estimate:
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
        disagreement = float(differs.mean())
        most = wilson(disagreement, len(differs))[1]
        difference = right.astype(float) - baseline_right
        weights, seen = self._weights, 1 - self._unseen
        wins, losses = (seen * weights @ (sign * difference > 0) for sign in (1, -1))
        gain, below, above = self._mean(difference)
        interval = paired(wins, losses, self._size(difference) / seen)
        unchecked = self._unchecked_share() * most
        low, high = widened(interval, seen * gain, below + unchecked, above + unchecked)
        # Two models cannot be further apart than they disagree. If the folds claim more, they
        # are wrong about the final models, and the interval moves with the estimate.
        estimate = float(np.clip(seen * gain, -disagreement, disagreement))
        shift = estimate - seen * gain
        return Estimate(estimate, (max(-most, low + shift), min(most, high + shift)))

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


def _by_class(
    truth: np.ndarray, predicted: np.ndarray, classes: int
) -> tuple[list[Estimate], np.ndarray]:
    known = truth >= 0
    confusions = np.zeros((classes, classes), dtype=int)
    np.add.at(confusions, (truth[known], predicted[known]), 1)
    return [_share(predicted[truth == index] == index) for index in range(classes)], confusions
