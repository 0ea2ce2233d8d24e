"""The Pi-model (Laine and Aila, 2017): two noisy passes should agree."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Consistency
from fewlabel.methods.trained.losses import cross_entropy, squared_error
from fewlabel.nn.training import Step, Terms


@dataclass
class PiModel(Consistency):
    """The Pi-model.

    Two passes over each row, with independent augmentation and dropout, are pulled toward the same
    prediction.

    References
    ----------
    Laine and Aila (2017). Temporal Ensembling for Semi-Supervised Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import PiModel
    >>> model = FewLabelClassifier(PiModel(weight=10.0))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "pi-model"
    suits = "Rows whose class survives noise. The simplest consistency method."

    stop_gradient: bool = setting(False, "treat the second pass as a fixed target")

    def loss(self, step: Step) -> Terms:
        def logits() -> Tensor:
            return torch.cat(step.logits(step.labeled_view(), step.weak(step.unlabeled)))

        first = logits()
        with torch.set_grad_enabled(not self.stop_gradient):
            second = logits()
        return {
            "labeled": cross_entropy(first[: len(step.labels)], step.labels).mean(),
            "consistency": self.weighted(step) * squared_error(first, second.softmax(1)).mean(),
        }
