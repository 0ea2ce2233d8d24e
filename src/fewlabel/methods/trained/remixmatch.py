"""ReMixMatch (Berthelot et al., 2020): MixMatch with alignment, anchoring and CTAugment."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.losses import aligned, cross_entropy, sharpened
from fewlabel.methods.trained.mixmatch import MixMatch, mix_up
from fewlabel.methods.trained.s4l import rotation_head, rotation_loss
from fewlabel.nn.augment.ctaugment import CTAugment
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.training import Memory, Step, Terms, TrainData

_BATCHES_AVERAGED = 128


@dataclass
class ReMixMatch(MixMatch):
    """ReMixMatch: MixMatch with distribution alignment and augmentation anchoring.

    A weak view's soft label supervises strong views. On square pictures, CTAugment learns those
    views, and a rotation loss is added.

    References
    ----------
    Berthelot et al. (2020). ReMixMatch: Semi-Supervised Learning with Distribution Alignment and
    Augmentation Anchoring.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import ReMixMatch
    >>> model = FewLabelClassifier(ReMixMatch(views=2))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "remixmatch"
    suits = "Images whose classes are as common in the pool as among the labels."

    weight: float = setting(1.5, "weight of the loss on mixed unlabeled rows", tuned=5)
    views: int = setting(1, "strong views of each unlabeled row", 1, 64)
    unmixed_weight: float = setting(0.5, "weight of the loss on one unmixed strong view")
    rotation_weight: float = setting(0.5, "pictures: weight of the rotation loss")

    def memory(self, data: TrainData) -> Memory:
        memory: Memory = {"recent": torch.full((_BATCHES_AVERAGED, data.classes), 1 / data.classes)}
        if data.augmentation.square_pictures:
            memory["turns"] = rotation_head(data)
            if self.strong is None and self.strength:
                memory["policy"] = CTAugment(self.strength)
        return memory

    @torch.no_grad()
    def guess_labels(self, step: Step) -> Tensor:
        """Return a weak view's aligned, sharpened soft labels, and update CTAugment."""
        views, policy = [step.weak(step.unlabeled)], getattr(step.memory, "policy", None)
        if policy:
            probes, tried = policy.probe(step.labeled)
            views.append(step.embedded(probes))
        with step.network.frozen_batch_norm():
            probs, *probed = (logits.softmax(1) for logits in step.logits(*views))
        if policy:
            policy.update(tried, probed[0], step.targets)
        mean_probs = step.memory.recent.mean(0)
        oldest = step.index[None] % _BATCHES_AVERAGED
        step.memory.recent.index_copy_(0, oldest, probs.mean(0, keepdim=True))
        return sharpened(aligned(probs, step.data.label_shares, mean_probs), self.temperature)

    def loss(self, step: Step) -> Terms:
        soft_labels, policy = self.guess_labels(step), getattr(step.memory, "policy", None)
        strong = [step.strong(step.unlabeled, policy) for _ in range(self.views)]
        rows = Embedded.joined([step.labeled_view(policy), step.weak(step.unlabeled), *strong])
        targets = torch.cat([step.targets, soft_labels.repeat(1 + self.views, 1)])
        mixed, targets = mix_up(rows, targets, self.alpha)
        logits, unmixed = step.logits(mixed, strong[0])
        losses, count = cross_entropy(logits, targets), len(step.labels)
        loss_unmixed = cross_entropy(unmixed, soft_labels).mean()
        terms = {
            "labeled": losses[:count].mean(),
            "unlabeled": self.weighted(step) * losses[count:].mean(),
            "unmixed": self.unmixed_weight * self.ramped(step) * loss_unmixed,
        }
        if self.rotation_weight and hasattr(step.memory, "turns"):
            terms["rotation"] = self.rotation_weight * rotation_loss(step, step.unlabeled)
        return terms
