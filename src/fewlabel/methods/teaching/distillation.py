"""Distillation (Hinton et al., 2015): a small network copies any fitted model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from fewlabel.core.settings import setting
from fewlabel.methods.teaching.base import Student
from fewlabel.methods.trained.losses import cross_entropy, divergence
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import PseudoLabels, Step, Terms, Trainer


@dataclass
class Distillation(Student):
    """Knowledge distillation.

    A small network learns the probabilities that any fitted model gives for all rows.

    References
    ----------
    Hinton, Vinyals and Dean (2015). Distilling the Knowledge in a Neural Network.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Distillation
    >>> model = FewLabelClassifier(Distillation(teacher="auto"))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "distillation"
    suits = "A model that is good but too slow."
    prefers = "small"

    teacher: Any = setting("auto", "a method, run folder or fitted model", kind=object)
    dropout: Any = setting(0.0, "dropout rate", 0, 0.95)
    noise: Any = setting(0.0, "standard deviation of Gaussian input noise")
    vocabulary: Any = setting(10_000, "lstm: how many of the commonest words it knows", 1)
    temperature: float = setting(1.0, "temperature that softens teacher and student alike", 0.01)
    label_weight: float = setting(0.1, "weight of the labels, beside the teacher's soft labels")

    def train(self, trainer: Trainer) -> TrainedNetwork:
        targets = softmax(np.log(trainer.teacher() + 1e-30) / self.temperature, axis=1)
        pseudo_labels = PseudoLabels(targets, np.arange(len(targets)))
        return trainer.train(self, "student", pseudo_labels=pseudo_labels)

    def loss(self, step: Step) -> Terms:
        logits_labeled, logits_weak = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        loss_teacher = divergence(logits_weak / self.temperature, step.pseudo_labels).mean()
        return {
            "labeled": self.label_weight * cross_entropy(logits_labeled, step.labels).mean(),
            "teacher": self.temperature**2 * loss_teacher,
        }
