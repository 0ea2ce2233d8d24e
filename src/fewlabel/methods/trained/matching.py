"""What FixMatch and its variants share: a weak view's guess is the label of a strong one."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.text.back_translation import BackTranslating
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.training.objective import Terms
from fewlabel.training.step import Step

_AVERAGED_SHARE = 0.02  # of the run


@dataclass
class Matching(BackTranslating):
    momentum: Any = setting(None, "of the running means of guesses", 0, 1, kind=float)

    @abstractmethod
    def mask(self, step: Step, guesses: Tensor) -> Tensor:
        """How much each row counts, from 0 to 1."""

    def guesses(self, step: Step, weak: Tensor) -> Tensor:
        return weak.softmax(1)

    def more_terms(self, step: Step, strong: Tensor, mask: Tensor) -> Terms:
        return {}

    def track(self, mean: Tensor, value: Tensor) -> Tensor:
        """Move a running mean toward this step's value."""
        pace = 1 / (_AVERAGED_SHARE * self.steps) if self.momentum is None else 1 - self.momentum
        return mean.lerp_(value, min(pace, 1.0))

    def loss(self, step: Step) -> Terms:
        labeled, strong, weak = step.logits_and_target(
            step.labeled_view(), step.strong_unlabeled(), target=step.weak(step.unlabeled)
        )
        guesses = self.guesses(step, weak)
        mask = self.mask(step, guesses)
        guessed = step.masked_mean(cross_entropy(strong, guesses.argmax(1)), mask)
        return {
            "labeled": cross_entropy(labeled, step.labels).mean(),
            "pseudo-label": self.weighted(step) * guessed,
            **self.more_terms(step, strong, mask),
        }
