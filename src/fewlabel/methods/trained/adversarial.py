"""Adversarial training (Goodfellow et al., 2015; Madry et al., 2018)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import TrainedMethod
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.training import Memory, Step, Terms, TrainData
from fewlabel.nn.training.perturbations import fgsm, l2_attack, pgd
from fewlabel.nn.training.scales import Scales


@dataclass
class Adversarial(TrainedMethod):
    """Adversarial training on the labeled rows.

    Each step also trains on the small perturbation of each labeled row that raises its loss most.

    References
    ----------
    Goodfellow, Shlens and Szegedy (2015). Explaining and Harnessing Adversarial Examples.
    Madry et al. (2018). Towards Deep Learning Models Resistant to Adversarial Attacks.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Adversarial
    >>> model = FewLabelClassifier(Adversarial(attack="pgd"))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "adversarial"
    suits = "Robustness to small changes of the input. Also a regularizer, above all for text."
    uses_pool = False

    attack: str = setting("l2", "type of the attack", choices=("l2", "fgsm", "pgd"))
    radius: float = setting(0.1, "perturbation size, relative to the class gap", tuned=3)
    epsilon: Any = setting(None, "absolute radius; pixels run to 1", kind=float)
    attack_steps: int = setting(7, "steps of the pgd attack", 1)
    clean_share: float = setting(0.5, "share of the loss that is on unperturbed rows", 0, 1)

    def memory(self, data: TrainData) -> Memory:
        if self.epsilon is not None:
            return {"epsilon": torch.tensor(float(self.epsilon))}
        scales = Scales.of(data)
        length = 1 if self.attack == "l2" else scales.values**0.5  # of a change by 1 in each value
        return {"epsilon": torch.tensor(self.radius * scales.gap / length)}

    def change(self, step: Step, view: Embedded) -> Tensor:
        """Return the adversarial perturbation of a labeled view."""
        arguments = (lambda rows: step.logits(rows)[0], view, step.labels, step.memory.epsilon)
        with step.network.frozen_batch_norm():
            if self.attack == "l2":
                return l2_attack(*arguments)
            if self.attack == "fgsm":
                return fgsm(*arguments, step.network.bounds)
            return pgd(*arguments, step.network.bounds, self.attack_steps)

    def loss(self, step: Step) -> Terms:
        view = step.labeled_view()
        logits_clean, logits_adversarial = step.logits(view, view + self.change(step, view))
        return {
            "labeled": self.clean_share * cross_entropy(logits_clean, step.labels).mean(),
            "adversarial": (1 - self.clean_share)
            * cross_entropy(logits_adversarial, step.labels).mean(),
        }
