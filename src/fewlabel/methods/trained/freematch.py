"""FreeMatch (Wang et al., 2023): thresholds follow the network's own confidence."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.core.settings import setting
from fewlabel.methods.trained.losses import normalized
from fewlabel.methods.trained.matching import Matching
from fewlabel.nn.training import Memory, Step, Terms, TrainData


@dataclass
class FreeMatch(Matching):
    """FreeMatch: FixMatch with self-adaptive thresholds.

    Each class's threshold follows the running mean of the network's confidence. A fairness loss
    keeps the predictions diverse.

    References
    ----------
    Wang et al. (2023). FreeMatch: Self-adaptive Thresholding for Semi-supervised Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import FreeMatch
    >>> model = FewLabelClassifier(FreeMatch(fairness=0.01))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "freematch"
    suits = "As fixmatch, with very few labels and no threshold to choose."

    fairness: float = setting(0.001, "weight of the class fairness loss")

    def memory(self, data: TrainData) -> Memory:
        even = torch.full((data.classes,), 1 / data.classes)
        return {"confidence": even[0].clone(), "mean_guess": even, "histogram": even.clone()}

    def thresholds(self, step: Step) -> Tensor:
        """Return each class's threshold: the global one, scaled by its mean probability."""
        return step.memory.confidence * step.memory.mean_guess / step.memory.mean_guess.max()

    def mask(self, step: Step, probs: Tensor) -> Tensor:
        confidence, pseudo_labels = probs.max(1)
        self.track(step.memory.confidence, confidence.mean())
        self.track(step.memory.mean_guess, probs.mean(0))
        self.track(step.memory.histogram, _winners(probs).mean(0))
        return confidence >= self.thresholds(step)[pseudo_labels]

    def more_terms(self, step: Step, logits_strong: Tensor, mask: Tensor) -> Terms:
        kept = mask.float()
        expected = _ratio(step.memory.mean_guess, step.memory.histogram)
        observed = _ratio(kept @ logits_strong.softmax(1), kept @ _winners(logits_strong))
        fairness = self.fairness * (expected * (observed + 1e-12).log()).sum()
        return {"fairness": fairness * mask.any()}


def _winners(scores: Tensor) -> Tensor:
    return functional.one_hot(scores.argmax(1), scores.shape[1]).float()


def _ratio(probabilities: Tensor, histogram: Tensor) -> Tensor:
    """A class that never wins gets 0."""
    return normalized(probabilities * (histogram > 0) / histogram.clamp(min=1e-12))
