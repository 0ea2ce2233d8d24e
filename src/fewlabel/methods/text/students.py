"""The loss that SentAugment and STraTA share."""

from dataclasses import dataclass
from typing import Any

import torch

from fewlabel.core.settings import setting
from fewlabel.methods.text.base import TextMethod
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.training.objective import Terms
from fewlabel.training.step import Step


@dataclass
class TextStudent(TextMethod):
    """The base of text methods that train on labeled and pseudo-labeled rows together."""

    unlabeled_batch_size: Any = setting(24, "pseudo-labeled rows in a step", 2, 2**16)

    def loss(self, step: Step) -> Terms:
        if step.data.pseudo_labels is None:  # the first teacher
            return super().loss(step)
        logits = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        targets = torch.cat([step.targets, step.pseudo_labels])
        return {"labeled and pseudo-labeled": cross_entropy(torch.cat(logits), targets).mean()}
