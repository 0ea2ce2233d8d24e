"""MixMatch (Berthelot et al., 2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Consistency
from fewlabel.methods.trained.losses import cross_entropy, mixing_shares, sharpened, squared_error
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.training import Step, Terms


@dataclass
class MixMatch(Consistency):
    """MixMatch: mixup of labeled rows and unlabeled rows with soft labels.

    A soft label is the sharpened mean prediction over several views of a row.

    References
    ----------
    Berthelot et al. (2019). MixMatch: A Holistic Approach to Semi-Supervised Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import MixMatch
    >>> model = FewLabelClassifier(MixMatch(views=2))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "mixmatch"
    suits = "Rows that can be blended, such as pictures or measurements."

    alpha: float = setting(0.75, "parameter of the Beta distribution of mixup", 0.01, tuned=3)
    temperature: float = setting(0.5, "temperature that sharpens the soft labels", 0.01, tuned=2)
    views: int = setting(2, "augmented views of each unlabeled row", 1, 64)

    def ramped(self, step: Step) -> Tensor | float:
        return (step.progress / self.ramp_up).clamp(max=1) if self.ramp_up else 1.0

    def loss(self, step: Step) -> Terms:
        views = [step.weak(step.unlabeled) for _ in range(self.views)]
        with torch.no_grad(), step.network.frozen_batch_norm():
            soft_labels = torch.stack(step.logits(*views)).softmax(2).mean(0)
        soft_labels = sharpened(soft_labels, self.temperature).repeat(self.views, 1)
        rows = Embedded.joined([step.labeled_view(), *views])
        mixed, targets = mix_up(rows, torch.cat([step.targets, soft_labels]), self.alpha)
        (logits,), count = step.logits(mixed), len(step.labels)
        errors = squared_error(logits[count:], targets[count:])
        return {
            "labeled": cross_entropy(logits[:count], targets[:count]).mean(),
            "consistency": self.weighted(step) * errors.mean(),
        }


def mix_up(rows: Embedded, targets: Tensor, alpha: float) -> tuple[Embedded, Tensor]:
    """Apply mixup. Each row keeps at least half, so that a labeled one still counts as labeled."""
    shares = mixing_shares(alpha, len(rows), targets)
    shares = torch.maximum(shares, 1 - shares)
    partners = torch.randperm(len(rows), device=targets.device)
    return rows.mixed(partners, shares), targets[partners].lerp(targets, shares[:, None])
