"""Running means of a network's predictions, and distribution alignment (Berthelot et al., 2020)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.text.back_translation import BackTranslating
from fewlabel.methods.trained.losses import aligned
from fewlabel.nn.training import Memory, Step, TrainData

_AVERAGED_SHARE = 0.02  # of the run


@dataclass
class Tracking(BackTranslating):
    """The base of methods that keep running means of their predictions for weak views."""

    momentum: Any = setting(None, "momentum of the running means of predictions", 0, 1, kind=float)

    def probs(self, step: Step, logits_weak: Tensor) -> Tensor:
        """Return the probabilities that pseudo-labels and the mask are taken from."""
        return logits_weak.softmax(1)

    def track(self, mean: Tensor, value: Tensor) -> Tensor:
        """Move a running mean toward this step's value, in place, and return it."""
        rate = 1 / (_AVERAGED_SHARE * self.steps) if self.momentum is None else 1 - self.momentum
        return mean.lerp_(value, min(rate, 1.0))


@dataclass
class Aligning(Tracking):
    """The base of methods that can align their predictions with the labels' class distribution.

    A pretrained network does so by default. Its few, small batches tip it toward one class, which
    then gets most of the confident pseudo-labels and takes over.
    """

    align: Any = setting(
        None, "align predictions with the labels' class shares; by default if pretrained", kind=bool
    )

    def memory(self, data: TrainData) -> Memory:
        return {"mean_guess": torch.full((data.classes,), 1 / data.classes)}

    def probs(self, step: Step, logits_weak: Tensor) -> Tensor:
        probs = logits_weak.softmax(1)
        is_usual = step.network.is_pretrained and step.data.labels.ndim == 1  # one class a row
        if not (is_usual if self.align is None else self.align):
            return probs
        mean_probs = self.track(step.memory.mean_guess, probs.mean(0))
        return aligned(probs, step.data.label_shares, mean_probs)
