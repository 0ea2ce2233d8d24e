"""What is known about how good a model is, and whether the unlabeled rows helped."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

Outcome = Literal["helped", "hurt", "inconclusive"]
Basis = Literal["cross-validation", "audit", "test", "none"]


@dataclass(frozen=True)
class Estimate:
    """A share with its 95% interval. Both are None where nothing can be estimated."""

    estimate: float | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """The precision and recall of predicting a class wherever its score reaches a threshold."""

    positive: int
    share: float  # of the positive class, which is the precision of random guesses
    thresholds: np.ndarray  # falling
    precision: np.ndarray
    recall: np.ndarray


@dataclass(frozen=True)
class Majority:
    """What always guessing the commonest class would score."""

    index: int
    accuracy: float
    f1: float


@dataclass(frozen=True)
class Assessment:
    """The figures of a model and its baseline. Those that the `basis` cannot give stay empty."""

    basis: Basis
    checked: int = 0  # labeled rows behind the figures
    accuracy: Estimate = Estimate()
    baseline_accuracy: Estimate = Estimate()  # empty when the model uses no unlabeled rows
    gain: Estimate = Estimate()  # over the baseline, in `metric`
    recall: list[Estimate] = field(default_factory=list)  # one for each class
    confusions: np.ndarray | None = None  # checked rows by given class and predicted class
    notes: list[str] = field(default_factory=list)  # what limits the figures, as sentences
    is_final: bool = False  # No row is left on which a further audit could compare the models.
    uncovered: float = 0.0  # the share of the pool that the labeled rows do not stand for
    tested: int = 0  # Of an audit's `checked` rows, those that came from test files.
    metric: str = "accuracy"  # or "f1"
    f1: Estimate = Estimate()  # of the positive class if there is one, else the mean over classes
    baseline_f1: Estimate = Estimate()
    macro_f1: Estimate = Estimate()  # for several labels a row, where `f1` is micro-F1
    baseline_macro_f1: Estimate = Estimate()
    precision: list[Estimate] = field(default_factory=list)  # one for each class
    class_f1: list[Estimate] = field(default_factory=list)
    majority: Majority | None = None
    curve: PrecisionRecallCurve | None = None  # for two classes

    @property
    def outcome(self) -> Outcome:
        """The verdict: `helped` or `hurt` only if the gain's whole interval says so."""
        low, high = self.gain.interval or (0.0, 0.0)
        return "helped" if low > 0 else "hurt" if high < 0 else "inconclusive"

    def reversed(self) -> "Assessment":
        """For when the baseline was assessed against the model. The figures by class stay."""
        gain = self.gain
        if gain.estimate is not None and gain.interval is not None:
            gain = Estimate(-gain.estimate, (-gain.interval[1], -gain.interval[0]))
        return replace(
            self,
            accuracy=self.baseline_accuracy,
            baseline_accuracy=self.accuracy,
            f1=self.baseline_f1,
            baseline_f1=self.f1,
            macro_f1=self.baseline_macro_f1,
            baseline_macro_f1=self.macro_f1,
            gain=gain,
        )


@dataclass(frozen=True)
class MemberScore:
    """One member of a blend, scored by cross-validation."""

    name: str
    uses_pool: bool
    weight: float
    accuracy: Estimate


@dataclass(frozen=True)
class TeacherScore:
    """What one teacher scored on the labeled rows, and what it added to an SVM of the labels."""

    name: str
    answered: int  # rows on which it did not abstain
    checked: int  # those of them that have a label
    accuracy: Estimate
    trusted: list[int]  # the classes on which it is followed
    gain: float | None  # in out-of-fold accuracy
    changed: float  # the share of the training rows whose predicted class it changes
