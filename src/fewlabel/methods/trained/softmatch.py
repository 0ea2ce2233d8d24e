"""SoftMatch (Chen et al., 2023)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.methods.trained.losses import aligned
from fewlabel.methods.trained.matching import Matching
from fewlabel.nn.training import Memory, Step, TrainData


@dataclass
class SoftMatch(Matching):
    """SoftMatch: FixMatch with soft weights in place of a threshold.

    A truncated Gaussian of its confidence weights each pseudo-label.

    References
    ----------
    Chen et al. (2023). SoftMatch: Addressing the Quantity-Quality Trade-off in Semi-supervised
    Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import SoftMatch
    >>> model = FewLabelClassifier(SoftMatch(steps=1000))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "softmatch"
    suits = "As fixmatch, where a threshold would leave most rows unused."

    def memory(self, data: TrainData) -> Memory:
        even = torch.full((data.classes,), 1 / data.classes)
        return {"mean_guess": even, "mean": even[0].clone(), "variance": torch.tensor(1.0)}

    def mask(self, step: Step, probs: Tensor) -> Tensor:
        # Alignment changes how much a pseudo-label counts, but not its class.
        mean_probs = self.track(step.memory.mean_guess, probs.mean(0))
        confidence = aligned(probs, 1 / step.data.classes, mean_probs).amax(1)
        mean = self.track(step.memory.mean, confidence.mean())
        variance = self.track(step.memory.variance, confidence.var())
        return weights(confidence, mean, variance)


def weights(confidence: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """Return weights of 1 from the mean confidence up, which fall off as a Gaussian below it."""
    return (-(confidence - mean).clamp(max=0).square() / (variance / 2 + 1e-12)).exp()
