"""Virtual adversarial training (Miyato et al., 2017 and 2018)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Regularizer
from fewlabel.methods.trained.losses import cross_entropy, divergence, reverse_divergence
from fewlabel.nn.training import Memory, Step, Terms, TrainData
from fewlabel.nn.training.perturbations import most_sensitive, replayed_rng
from fewlabel.nn.training.scales import Scales


@dataclass
class VAT(Regularizer):
    """Virtual adversarial training.

    Penalizes the KL divergence between an unlabeled row's prediction and that after the small
    perturbation that changes it most. Texts are perturbed at their embeddings.

    References
    ----------
    Miyato et al. (2018). Virtual Adversarial Training: A Regularization Method for Supervised and
    Semi-Supervised Learning.
    Miyato, Dai and Goodfellow (2017). Adversarial Training Methods for Semi-Supervised Text
    Classification.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import VAT
    >>> model = FewLabelClassifier(VAT(radius=0.2))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "vat"
    suits = "Any input, above all one with no good augmentation, such as a table."

    radius: float = setting(0.5, "perturbation size, relative to row spacing", tuned=3)
    epsilon: Any = setting(None, "absolute radius; pixels run to 1", kind=float, tuned=3)
    xi: Any = setting(None, "finite-difference step; by default epsilon / 10", kind=float)
    iterations: int = setting(1, "power iterations that find the adversarial direction")
    reverse_kl: bool = setting(False, "penalize KL(perturbed || clean), as Oliver et al. do")
    oriented: Any = setting(
        None, "perturb only away from the predicted class; by default for texts", kind=bool
    )

    def memory(self, data: TrainData) -> Memory:
        if (epsilon := self.epsilon) is None:
            # Neighbors are too close in few dimensions, and among many noisy ones they are further
            # apart than the classes.
            scales = Scales.of(data)
            epsilon = self.radius * min(max(scales.spacing, scales.gap / 3), scales.spread)
        # The paper's probe of 1e-6 is rounded away in float32.
        xi = epsilon / 10 if self.xi is None else self.xi
        return {"epsilon": torch.tensor(float(epsilon)), "xi": torch.tensor(float(xi))}

    def smoothness(self, step: Step, keep_gradient: bool = False) -> tuple[Tensor, Tensor]:
        """Return the mean KL divergence under the worst perturbation, and the clean logits."""
        network, view = step.network, step.weak(step.unlabeled)
        start = torch.randn_like(view.values)
        oriented = view.lengths is not None if self.oriented is None else self.oriented
        # All passes share one dropout mask, and the first two are in full precision:
        # other noise would swamp the probe.
        with network.frozen_batch_norm():
            with replayed_rng(view), torch.set_grad_enabled(keep_gradient):
                logits = network.classify(view)
            probs = logits.detach().softmax(1)
            direction = most_sensitive(
                network.classify, view, probs, start, step.memory.xi, self.iterations, oriented
            )
            (logits_adversarial,) = step.logits(view + step.memory.epsilon * direction)
        if self.reverse_kl:
            return reverse_divergence(logits_adversarial, logits.detach()).mean(), logits
        return divergence(logits_adversarial, probs).mean(), logits

    def loss(self, step: Step) -> Terms:
        (logits_labeled,) = step.logits(step.labeled_view())
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "smoothness": self.weighted(step) * self.smoothness(step)[0],
        }
