"""FixMatch (Sohn et al., 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.losses import aligned
from fewlabel.methods.trained.matching import Matching
from fewlabel.nn.training import Memory, Step, TrainData


@dataclass
class FixMatch(Matching):
    """FixMatch: confident pseudo-labels of weak views supervise strong views.

    An unlabeled row counts only if the prediction for its weak view reaches `threshold`.

    References
    ----------
    Sohn et al. (2020). FixMatch: Simplifying Semi-Supervised Learning with Consistency and
    Confidence.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import FixMatch
    >>> model = FewLabelClassifier(FixMatch(threshold=0.9))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "fixmatch"
    suits = "Images, and any input with a strong augmentation that keeps the class."

    threshold: float = setting(0.95, "confidence from which a pseudo-label is used", 0, 1, tuned=8)
    align: bool = setting(False, "align the predictions with the labels' class distribution")

    def memory(self, data: TrainData) -> Memory:
        return {"mean_guess": torch.full((data.classes,), 1 / data.classes)}

    def probs(self, step: Step, logits_weak: Tensor) -> Tensor:
        probs = logits_weak.softmax(1)
        if not self.align:
            return probs
        mean_probs = self.track(step.memory.mean_guess, probs.mean(0))
        return aligned(probs, step.data.label_shares, mean_probs)

    def mask(self, step: Step, probs: Tensor) -> Tensor:
        return probs.amax(1) >= self.threshold
