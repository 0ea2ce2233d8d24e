"""The loss that FixMatch and its variants share."""

from abc import abstractmethod
from dataclasses import dataclass

from torch import Tensor

from fewlabel.methods.trained.alignment import Tracking
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.nn.training import Step, Terms


@dataclass
class Matching(Tracking):
    """The base of FixMatch and its variants, which differ in `mask`.

    The prediction for a weak view is the pseudo-label of a strong view.
    """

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

    def more_terms(self, step: Step, logits_strong: Tensor, mask: Tensor) -> Terms:
        """Return a variant's further loss terms."""
        return {}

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
