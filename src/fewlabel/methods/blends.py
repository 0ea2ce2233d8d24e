"""The methods that blend others."""

from dataclasses import dataclass
from typing import ClassVar

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Method, SampledPool
from fewlabel.methods.features.cluster import Cluster
from fewlabel.methods.features.ensemble import Ensemble
from fewlabel.methods.features.label_propagation import LabelPropagation
from fewlabel.methods.features.label_spreading import LabelSpreading
from fewlabel.methods.features.linear import Linear
from fewlabel.methods.features.metric_spreading import MetricSpreading
from fewlabel.methods.features.metric_svm import MetricSVM
from fewlabel.methods.features.poisson import Poisson
from fewlabel.methods.features.self_training import SelfTraining
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.features.trees import Trees

# A time limit cuts these lists from the end. The baseline's come first, so it is never the weaker.
_LABELS_ONLY: dict[str, FeatureMethod] = {
    "linear": Linear(),
    "svm": SVM(),
    "trees": Trees(),
    "ensemble": Ensemble(),
}
_WITH_POOL: dict[str, FeatureMethod] = {
    "label-spreading-broad": LabelSpreading(Cluster.neighbors, Cluster.whitening),
    "cluster": Cluster(),
    "metric-spreading": MetricSpreading(),
    "self-training": SelfTraining(),
    "label-spreading": LabelSpreading(),
    "poisson": Poisson(),
    "label-propagation": LabelPropagation(),
    "metric-svm": MetricSVM(),
}
# Unless `candidates` names them, these run only on tables at full effort. Embeddings gain nothing.
_EXTRAS = {"metric-svm"}
ON_TUNED_FEATURES = ("linear", "svm", "cluster", "metric-spreading")


@dataclass
class BlendMethod(Method):
    """A method that stacks several feature methods."""

    offered: ClassVar[dict[str, FeatureMethod]]

    candidates: str = setting("all", "names of the candidates to fit, joined by commas")
    names: bool = setting(True, "texts, pictures: use what the classes' names say")
    tune_below: float = setting(
        0.0, "text, at full effort: fine-tune below this accuracy; 0 for never", 0, 1.01
    )

    def chosen(self, extras: bool = True) -> dict[str, FeatureMethod]:
        if self.candidates == "all":
            return {name: m for name, m in self.offered.items() if extras or name not in _EXTRAS}
        names = {name.strip() for name in self.candidates.split(",")}
        if unknown := sorted(names - set(self.offered)):
            raise FewLabelError(
                f"{self.name} has no candidate {unknown[0]!r}. "
                f"Choose from {', '.join(self.offered)}."
            )
        return {name: method for name, method in self.offered.items() if name in names}

    def check(self) -> None:
        super().check()
        self.chosen()


@dataclass
class LabelsOnly(BlendMethod):
    """A stacked blend of the methods on features that use no unlabeled rows.

    It is the baseline that shows what the unlabeled rows add.

    References
    ----------
    Wolpert (1992). Stacked Generalization.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import LabelsOnly
    >>> model = FewLabelClassifier(LabelsOnly(candidates="linear,svm"))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "labels-only"
    suits = "The baseline of auto: the best that the labels give without the unlabeled rows."
    uses_pool = False
    offered = _LABELS_ONLY


@dataclass
class Auto(BlendMethod, SampledPool):
    """The default: a stacked blend of supervised and semi-supervised methods on features.

    Each member is calibrated and weighted by its out-of-fold predictions of the labels.

    References
    ----------
    Wolpert (1992). Stacked Generalization.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Auto
    >>> model = FewLabelClassifier(Auto(candidates="linear,poisson"))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "auto"
    suits = "Any input. Blends the other methods by how well they predict held-out labels."
    uses_pool = True
    offered = _LABELS_ONLY | _WITH_POOL

    drop_foreign: bool = setting(True, "learn less from rows that look like another class")
