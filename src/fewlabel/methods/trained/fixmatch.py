"""FixMatch (Sohn et al., 2020)."""

from dataclasses import dataclass

from torch import Tensor

from fewlabel.core.settings import setting
from fewlabel.methods.trained.alignment import Aligning
from fewlabel.methods.trained.matching import Matching
from fewlabel.nn.training import Step


@dataclass
class FixMatch(Aligning, Matching):
    """FixMatch: confident pseudo-labels of weak views supervise strong views.

    An unlabeled row counts only if the prediction for its weak view reaches `threshold`.

    References
    ----------
    Sohn et al. (2020). FixMatch: Simplifying Semi-Supervised Learning with Consistency and
    Confidence.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import FixMatch
    >>> model = FewLabelClassifier(FixMatch(threshold=0.9))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "fixmatch"
    suits = "Images, and any input with a strong augmentation that keeps the class."

    threshold: float = setting(0.95, "confidence from which a pseudo-label is used", 0, 1, tuned=8)

    def mask(self, step: Step, probs: Tensor) -> Tensor:
        return probs.amax(1) >= self.threshold
