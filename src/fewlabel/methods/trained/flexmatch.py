"""FlexMatch (Zhang et al., 2021): a class that is seldom sure gets a lower threshold."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.methods.trained.fixmatch import FixMatch
from fewlabel.nn.training import Memory, Step, TrainData
from fewlabel.nn.training.data import bincount


@dataclass
class FlexMatch(FixMatch):
    """FlexMatch: FixMatch with a threshold for each class.

    A class with few confident pseudo-labels so far gets a lower threshold.

    References
    ----------
    Zhang et al. (2021). FlexMatch: Boosting Semi-Supervised Learning with Curriculum Pseudo
    Labeling.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import FlexMatch
    >>> model = FewLabelClassifier(FlexMatch(threshold=0.9))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "flexmatch"
    suits = "As fixmatch, where classes are equally common but not equally hard."

    def memory(self, data: TrainData) -> Memory:
        # One past the last class stands for a row that was never sure.
        return super().memory(data) | {"latest": torch.full((len(data.rows),), data.classes)}

    def thresholds(self, step: Step) -> Tensor:
        """Return each class's threshold, from its number of confident rows."""
        counts = bincount(step.memory.latest, step.data.classes + 1)
        learned = counts[:-1] / counts.max()
        return self.threshold * learned / (2 - learned)

    def mask(self, step: Step, probs: Tensor) -> Tensor:
        confidence, pseudo_labels = probs.max(1)
        mask = confidence >= self.thresholds(step)[pseudo_labels]
        latest, ids = step.memory.latest, step.unlabeled_ids
        latest[ids] = torch.where(confidence >= self.threshold, pseudo_labels, latest[ids])
        return mask
