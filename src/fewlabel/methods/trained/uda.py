"""Unsupervised data augmentation, with training signal annealing (Xie et al., 2020)."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.alignment import Aligning
from fewlabel.methods.trained.losses import cross_entropy, divergence, sharpened
from fewlabel.nn.training import Step, Terms

_ANNEALING: dict[str, Callable[[Tensor], Tensor | float]] = {
    "none": lambda progress: 1.0,
    "linear": lambda progress: progress,
    "log": lambda progress: 1 - (-5 * progress).exp(),
    "exp": lambda progress: (5 * (progress - 1)).exp(),
}


@dataclass
class UDA(Aligning):
    """Unsupervised data augmentation.

    A strong view's prediction is pulled toward the sharpened prediction for a weak view, if that is
    confident. Training signal annealing can skip labeled rows that are learned early.

    References
    ----------
    Xie et al. (2020). Unsupervised Data Augmentation for Consistency Training.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import UDA
    >>> model = FewLabelClassifier(UDA(tsa="linear"))
    >>> model.fit(texts, y)  # doctest: +SKIP
    """

    name = "uda"
    suits = "Input with a strong augmentation that keeps the class."

    threshold: float = setting(0.8, "confidence above which a pseudo-label is used", 0, 1, tuned=8)
    temperature: float = setting(0.4, "temperature that sharpens the soft labels", 0.01)
    tsa: str = setting("none", "schedule of training signal annealing", choices=(*_ANNEALING,))

    def ceiling(self, progress: Tensor, classes: int) -> Tensor | float:
        """Return the annealing threshold: labeled rows predicted above it are left out."""
        share = _ANNEALING[self.tsa](progress)
        return share + (1 - share) / classes

    def loss(self, step: Step) -> Terms:
        logits_labeled, logits_strong, logits_weak = step.logits_and_target(
            step.labeled_view(), step.strong_unlabeled(), target=step.weak(step.unlabeled)
        )
        losses = cross_entropy(logits_labeled, step.labels)
        tsa_mask = (-losses.detach()).exp() <= self.ceiling(step.progress, step.data.classes)
        probs = self.probs(step, logits_weak)
        mask = probs.amax(1) > self.threshold  # before sharpening
        divergences = divergence(logits_strong, sharpened(probs, self.temperature))
        return {
            "labeled": (losses * tsa_mask).sum() / tsa_mask.sum().clamp(min=1),
            "consistency": self.weighted(step) * step.masked_mean(divergences, mask),
        }
