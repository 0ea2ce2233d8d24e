"""Interpolation consistency training (Verma et al., 2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Consistency
from fewlabel.methods.trained.losses import cross_entropy, mixing_shares, squared_error
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.training import Step, Terms


@dataclass
class ICT(Consistency):
    """Interpolation consistency training.

    The prediction for a mix of two unlabeled rows is pulled toward the same mix of a mean teacher's
    predictions.

    References
    ----------
    Verma et al. (2019). Interpolation Consistency Training for Semi-Supervised Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import ICT
    >>> model = FewLabelClassifier(ICT(alpha=0.5))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "ict"
    suits = "Rows that can be blended: a mix of two should get the mix of their predictions."
    has_teacher = True

    alpha: float = setting(1.0, "parameter of the Beta distribution of mixup", 0.01, tuned=3)

    def mixed(self, rows: Embedded, targets: Tensor) -> tuple[Embedded, Tensor]:
        """Apply mixup to rows and their targets."""
        share = mixing_shares(self.alpha, 1, targets)  # one for the whole batch
        partners = torch.randperm(len(rows), device=targets.device)
        return rows.mixed(partners, share), targets[partners].lerp(targets, share)

    def loss(self, step: Step) -> Terms:
        view = step.weak(step.unlabeled)
        with torch.no_grad():
            (logits_teacher,) = step.logits(view, network=step.teacher)
        labeled_rows, targets = self.mixed(step.labeled_view(), step.targets)
        unlabeled_rows, soft_labels = self.mixed(view, logits_teacher.softmax(1))
        logits_labeled, logits_mixed = step.logits(labeled_rows, unlabeled_rows)
        return {
            "labeled": cross_entropy(logits_labeled, targets).mean(),
            "consistency": self.weighted(step) * squared_error(logits_mixed, soft_labels).mean(),
        }
