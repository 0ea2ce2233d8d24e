"""The loss that FixMatch and its variants share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.text.back_translation import BackTranslating
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.nn.training import Step, Terms

_AVERAGED_SHARE = 0.02  # of the run


@dataclass
class Matching(BackTranslating):
    """The base of FixMatch and its variants, which differ in `mask`.

    The prediction for a weak view is the pseudo-label of a strong view.
    """

    momentum: Any = setting(None, "momentum of the running means of predictions", 0, 1, kind=float)

    @abstractmethod
    def mask(self, step: Step, probs: Tensor) -> Tensor:
        """Return the weight of each row's pseudo-label, from 0 to 1.

        Parameters
        ----------
        step : Step
            The current step.
        probs : Tensor of shape (rows, classes)
            The detached predictions for the weak views.
        """

    def probs(self, step: Step, logits_weak: Tensor) -> Tensor:
        """Return the probabilities that pseudo-labels and the mask are taken from."""
        return logits_weak.softmax(1)

    def more_terms(self, step: Step, logits_strong: Tensor, mask: Tensor) -> Terms:
        """Return a variant's further loss terms."""
        return {}

    def track(self, mean: Tensor, value: Tensor) -> Tensor:
        """Move a running mean toward this step's value, in place, and return it."""
        rate = 1 / (_AVERAGED_SHARE * self.steps) if self.momentum is None else 1 - self.momentum
        return mean.lerp_(value, min(rate, 1.0))

    def loss(self, step: Step) -> Terms:
        logits_labeled, logits_strong, logits_weak = step.logits_and_target(
            step.labeled_view(), step.strong_unlabeled(), target=step.weak(step.unlabeled)
        )
        probs = self.probs(step, logits_weak)
        pseudo_labels, mask = probs.argmax(1), self.mask(step, probs)
        loss_unlabeled = step.masked_mean(cross_entropy(logits_strong, pseudo_labels), mask)
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "pseudo-label": self.weighted(step) * loss_unlabeled,
            **self.more_terms(step, logits_strong, mask),
        }
