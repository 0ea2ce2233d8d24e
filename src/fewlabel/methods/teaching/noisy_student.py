"""Noisy Student (Xie et al., 2020): a noised student learns from a clean teacher."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from torch.nn import functional

from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import one_hot
from fewlabel.core.settings import setting
from fewlabel.methods.teaching.base import Student
from fewlabel.methods.trained.supervised import Supervised
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import PseudoLabels, Step, Terms, Trainer


@dataclass
class NoisyStudent(Student):
    """Noisy Student training.

    A teacher pseudo-labels the clean rows. A student at least as large learns them under
    augmentation, dropout and stochastic depth, and may then teach the next. The default noise is
    milder than the paper's, under which a small student in a short run underfits.

    References
    ----------
    Xie et al. (2020). Self-training with Noisy Student Improves ImageNet Classification.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import NoisyStudent
    >>> model = FewLabelClassifier(NoisyStudent(rounds=2))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "noisy-student"
    suits = "Many labels and a far larger pool. Its student is also more robust."

    teacher_network: Any = setting(None, "a supervised teacher's own network", kind=str)
    rounds: int = setting(1, "number of students, each the teacher of the next", 1, 100)
    soft: bool = setting(True, "learn the teacher's probabilities, not only its class")
    threshold: float = setting(0.3, "confidence above which a pseudo-label is used", 0, 1, tuned=4)
    balance: bool = setting(True, "give every class equally many pseudo-labels, its most confident")
    augment: bool = setting(True, "give the student strong views of the pseudo-labeled rows")
    strength: float = setting(0.5, "scales the strong view; 0 leaves the weak one", 0, 1)
    student_dropout: float = setting(0.1, "dropout rate of the student", 0, 0.95, tuned=3)
    student_stochastic_depth: float = setting(
        0.1, "stochastic depth of a residual student", 0, 0.95
    )
    smoothing: float = setting(0.1, "label smoothing", 0, 1)

    def train(self, trainer: Trainer) -> TrainedNetwork:
        noised = replace(
            self, dropout=self.student_dropout, stochastic_depth=self.student_stochastic_depth
        )
        probs = self._teacher_probs(trainer)
        for round in range(1, self.rounds + 1):
            name = f"student {round}" if self.rounds > 1 else "student"
            student = trainer.train(noised, name, pseudo_labels=self.select(probs))
            if round < self.rounds:
                probs = trainer.predict_proba(student)
        return student

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        if self.teacher_network is None:
            return
        if self.teacher != Supervised.name:
            raise FewLabelError("Set either teacher or teacher_network, not both.")
        sizes = [trainer.parameters(self, network) for network in (self.teacher_network, None)]
        if sizes[0] > sizes[1]:
            raise FewLabelError(
                f"A noisy student must be at least as large as its teacher, but has {sizes[1]:,} "
                f"weights to its {sizes[0]:,}. Name a larger --network, or use distillation."
            )

    def trial(self, steps: int) -> Self:
        return replace(super().trial(steps), threshold=0.0)  # Its teacher is sure of nothing yet.

    def select(self, probs: np.ndarray) -> PseudoLabels:
        """Choose the rows to pseudo-label from a teacher's probabilities for all rows."""
        confidence, classes = probs.max(axis=1), probs.argmax(axis=1)
        order = np.argsort(-confidence, kind="stable")
        rows = order[confidence[order] > self.threshold]
        if len(rows) == 0:
            raise FewLabelError(
                f"The teacher's confidence never passes the threshold of {self.threshold:g}; its "
                f"highest is {confidence.max():.2f}. Lower threshold, or allow more steps or time."
            )
        if self.balance:
            groups = [rows[classes[rows] == found] for found in np.unique(classes[rows])]
            # np.resize cuts off the least sure, or repeats a class that falls short.
            rows = np.concatenate([np.resize(g, -(-len(rows) // len(groups))) for g in groups])
        return PseudoLabels(probs if self.soft else one_hot(classes, probs.shape[1]), rows)

    def loss(self, step: Step) -> Terms:
        view = step.strong if self.augment else step.weak
        logits_labeled, logits_pseudo = step.logits(step.labeled_view(), view(step.unlabeled))
        ratio = len(logits_pseudo) / len(logits_labeled)  # so that all rows weigh the same
        return {
            "labeled": functional.cross_entropy(
                logits_labeled, step.labels, label_smoothing=self.smoothing
            ),
            "pseudo-label": ratio * functional.cross_entropy(logits_pseudo, step.pseudo_labels),
        }

    def _teacher_probs(self, trainer: Trainer) -> np.ndarray:
        if self.teacher_network is None:
            return trainer.teacher()
        teacher = trainer.train(Supervised.baseline_of(self), "teacher", self.teacher_network)
        return trainer.predict_proba(teacher)
