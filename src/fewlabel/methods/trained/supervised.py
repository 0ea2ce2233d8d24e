"""Cross-entropy on the labels alone."""

from dataclasses import dataclass

from fewlabel.methods.trained.base import TrainedMethod
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.nn.training import Objective, Step, Terms
from fewlabel.nn.training.trainer import shared_settings


@dataclass
class Supervised(TrainedMethod):
    """Supervised training with cross-entropy on the labels alone.

    It is the baseline of the other trained methods, with their network, augmentation and steps.

    References
    ----------
    Oliver et al. (2018). Realistic Evaluation of Deep Semi-Supervised Learning Algorithms.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Supervised
    >>> model = FewLabelClassifier(Supervised(steps=500))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "supervised"
    suits = "The baseline of every trained method: the same network, augmentation and steps."
    uses_pool = False

    @staticmethod
    def baseline_of(method: Objective) -> "Supervised":
        """Return the baseline of a method: the same settings, without its pretraining."""
        return Supervised(**shared_settings(method, pretrain_steps=0))

    def loss(self, step: Step) -> Terms:
        (logits,) = step.logits(step.labeled_view())
        return {"labeled": cross_entropy(logits, step.labels).mean()}
