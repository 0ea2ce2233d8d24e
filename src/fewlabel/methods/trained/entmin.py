"""Entropy minimization (Grandvalet and Bengio, 2004): be sure of every unlabeled row."""

from dataclasses import dataclass

from fewlabel.methods.trained.base import Regularizer
from fewlabel.methods.trained.losses import cross_entropy, entropy
from fewlabel.nn.training import Step, Terms


@dataclass
class EntMin(Regularizer):
    """Entropy minimization.

    Penalizes uncertain predictions on unlabeled rows, which moves the decision boundary into
    regions of low density.

    References
    ----------
    Grandvalet and Bengio (2004). Semi-supervised Learning by Entropy Minimization.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import EntMin
    >>> model = FewLabelClassifier(EntMin(weight=0.5))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "entmin"
    suits = "Classes with empty space between them. Weak alone; see vat-entmin."

    def loss(self, step: Step) -> Terms:
        logits_labeled, logits_weak = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "entropy": self.weighted(step) * entropy(logits_weak).mean(),
        }
