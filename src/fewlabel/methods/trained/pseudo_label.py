"""Pseudo-label (Lee, 2013), with the threshold of Oliver et al. (2018)."""

from dataclasses import dataclass

from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Regularizer
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.nn.training import Step, Terms


@dataclass
class PseudoLabel(Regularizer):
    """Pseudo-labeling.

    The network's confident predictions for unlabeled rows serve as their labels in the same step.
    The threshold is that of Oliver et al.

    References
    ----------
    Lee (2013). Pseudo-Label: The Simple and Efficient Semi-Supervised Learning Method for Deep
    Neural Networks.
    Oliver et al. (2018). Realistic Evaluation of Deep Semi-Supervised Learning Algorithms.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import PseudoLabel
    >>> model = FewLabelClassifier(PseudoLabel(threshold=0.9))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "pseudo-label"
    suits = "A network that is mostly right already: its early errors reinforce themselves."

    threshold: float = setting(0.95, "confidence above which a pseudo-label is used", 0, 1, tuned=8)

    def loss(self, step: Step) -> Terms:
        logits_labeled, logits_weak = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        confidence, pseudo_labels = logits_weak.detach().softmax(1).max(1)
        mask = confidence > self.threshold
        loss_unlabeled = step.masked_mean(cross_entropy(logits_weak, pseudo_labels), mask)
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "pseudo-label": self.weighted(step) * loss_unlabeled,
        }
