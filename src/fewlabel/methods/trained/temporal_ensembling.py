"""Temporal ensembling (Laine and Aila, 2017): agree with the average of past predictions."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Consistency
from fewlabel.methods.trained.losses import cross_entropy, squared_error
from fewlabel.nn.training import Memory, Step, Terms, TrainData


@dataclass
class TemporalEnsembling(Consistency):
    """Temporal ensembling.

    Each row's prediction is pulled toward a moving average of its earlier predictions.

    References
    ----------
    Laine and Aila (2017). Temporal Ensembling for Semi-Supervised Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import TemporalEnsembling
    >>> model = FewLabelClassifier(TemporalEnsembling(momentum=0.6))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "temporal-ensembling"
    suits = "As pi-model in half the time, if the run passes over the pool many times."

    momentum: float = setting(0.6, "momentum of each row's average prediction", 0, 0.999, tuned=4)

    def memory(self, data: TrainData) -> Memory:
        rows = len(data.rows)
        return {"sums": torch.zeros(rows, data.classes), "visits": torch.zeros(rows)}

    def targets(self, step: Step, ids: Tensor) -> Tensor:
        """Return the bias-corrected average predictions of these rows; zero for an unseen row."""
        correction = 1 - self.momentum ** step.memory.visits[ids].clamp(min=1)
        return step.memory.sums[ids] / correction[:, None]

    def loss(self, step: Step) -> Terms:
        memory, ids = step.memory, step.unlabeled_ids
        logits_labeled, logits_weak = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        errors = squared_error(logits_weak, self.targets(step, ids)) * (memory.visits[ids] > 0)
        # A row that is in the batch twice is one visit, with the prediction of its first place.
        first = (ids[:, None] == ids).byte().argmax(1)
        probs = logits_weak.detach().softmax(1)[first]
        memory.sums[ids] = probs.lerp(memory.sums[ids], self.momentum)
        memory.visits[ids] += 1
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "consistency": self.weighted(step) * errors.mean(),
        }
