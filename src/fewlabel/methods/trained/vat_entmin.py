"""Virtual adversarial training with entropy minimization (Miyato et al., 2018)."""

from dataclasses import dataclass

from fewlabel.core.settings import setting
from fewlabel.methods.trained.losses import cross_entropy, entropy
from fewlabel.methods.trained.vat import VAT
from fewlabel.nn.training import Step, Terms


@dataclass
class VATEntMin(VAT):
    """Virtual adversarial training with entropy minimization on the unlabeled rows.

    References
    ----------
    Miyato et al. (2018). Virtual Adversarial Training: A Regularization Method for Supervised and
    Semi-Supervised Learning.
    Grandvalet and Bengio (2004). Semi-supervised Learning by Entropy Minimization.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import VATEntMin
    >>> model = FewLabelClassifier(VATEntMin(entropy_weight=0.1))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "vat-entmin"
    suits = "As vat, where the classes are well apart."

    entropy_weight: float = setting(0.3, "weight of the entropy loss, ramped up", tuned=5)

    def loss(self, step: Step) -> Terms:
        (logits_labeled,) = step.logits(step.labeled_view())
        smoothness, logits_weak = self.smoothness(step, keep_gradient=True)
        return {
            "labeled": cross_entropy(logits_labeled, step.labels).mean(),
            "smoothness": self.weighted(step) * smoothness,
            "entropy": self.entropy_weight * self.ramped(step) * entropy(logits_weak).mean(),
        }
