"""Mean teacher (Tarvainen and Valpola, 2017): agree with an average of past weights."""

from dataclasses import dataclass

import torch

from fewlabel.methods.trained.base import Consistency
from fewlabel.methods.trained.losses import cross_entropy, squared_error
from fewlabel.nn.training import Step, Terms


@dataclass
class MeanTeacher(Consistency):
    """Mean teacher.

    The network's predictions are pulled toward those of a teacher whose weights are an exponential
    moving average of its own.

    References
    ----------
    Tarvainen and Valpola (2017). Mean Teachers Are Better Role Models.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import MeanTeacher
    >>> model = FewLabelClassifier(MeanTeacher(ema=0.99))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "mean-teacher"
    suits = "As pi-model, with steadier targets. Suits large pools."
    has_teacher = True

    def loss(self, step: Step) -> Terms:
        logits_labeled, logits_weak = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        with torch.no_grad():  # The teacher has its own augmentation, dropout and batch statistics.
            view = step.weak(torch.cat([step.labeled, step.unlabeled]), step.teacher)
            (logits_teacher,) = step.logits(view, network=step.teacher)
        errors = squared_error(torch.cat([logits_labeled, logits_weak]), logits_teacher.softmax(1))
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "consistency": self.weighted(step) * errors.mean(),
        }
