"""Every method, by class and by name."""

from fewlabel.core.errors import FewLabelError
from fewlabel.methods.base import FeatureMethod, Method
from fewlabel.methods.blends import Auto, LabelsOnly
from fewlabel.methods.features.cluster import Cluster
from fewlabel.methods.features.ensemble import Ensemble
from fewlabel.methods.features.label_propagation import LabelPropagation
from fewlabel.methods.features.label_spreading import LabelSpreading
from fewlabel.methods.features.linear import Linear
from fewlabel.methods.features.metric_spreading import MetricSpreading
from fewlabel.methods.features.poisson import Poisson
from fewlabel.methods.features.self_training import SelfTraining
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.features.trees import Trees

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Auto,
        LabelsOnly,
        Linear,
        SVM,
        Trees,
        Ensemble,
        SelfTraining,
        LabelPropagation,
        LabelSpreading,
        Poisson,
        Cluster,
        MetricSpreading,
    )
}


def method_named(name: str) -> Method:
    """A method with its default settings."""
    if not isinstance(name, str) or name not in METHODS:
        raise FewLabelError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]()


__all__ = [
    "METHODS",
    "SVM",
    "Auto",
    "Cluster",
    "Ensemble",
    "FeatureMethod",
    "LabelPropagation",
    "LabelSpreading",
    "LabelsOnly",
    "Linear",
    "Method",
    "MetricSpreading",
    "Poisson",
    "SelfTraining",
    "Trees",
    "method_named",
]
