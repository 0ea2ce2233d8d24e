"""Every method, by class and by name. A method is offered once it is imported here."""

from fewlabel.core.errors import FewLabelError
from fewlabel.methods.base import FeatureMethod as FeatureMethod
from fewlabel.methods.base import Method as Method
from fewlabel.methods.blends import Auto as Auto
from fewlabel.methods.blends import LabelsOnly as LabelsOnly
from fewlabel.methods.features.cluster import Cluster as Cluster
from fewlabel.methods.features.ensemble import Ensemble as Ensemble
from fewlabel.methods.features.label_propagation import LabelPropagation as LabelPropagation
from fewlabel.methods.features.label_spreading import LabelSpreading as LabelSpreading
from fewlabel.methods.features.linear import Linear as Linear
from fewlabel.methods.features.metric_spreading import MetricSpreading as MetricSpreading
from fewlabel.methods.features.poisson import Poisson as Poisson
from fewlabel.methods.features.self_training import SelfTraining as SelfTraining
from fewlabel.methods.features.svm import SVM as SVM
from fewlabel.methods.features.trees import Trees as Trees

METHODS: dict[str, type[Method]] = {
    found.name: found
    for found in list(globals().values())
    if isinstance(found, type) and issubclass(found, Method) and hasattr(found, "name")
}


def method_named(name: str) -> Method:
    """A method with its default settings."""
    if not isinstance(name, str) or name not in METHODS:
        raise FewLabelError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]()
