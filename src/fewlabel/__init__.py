"""Semi-supervised classification of texts, images and tables, with an honest verdict."""

from typing import TYPE_CHECKING, Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fewlabel.api.classifier import FewLabelClassifier
    from fewlabel.api.generator import FewLabelGenerator
    from fewlabel.api.loading import load
    from fewlabel.studies.running import study

__all__ = ["FewLabelClassifier", "FewLabelError", "FewLabelGenerator", "load", "study"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, which `fewlabel --help` should not wait for.
    if name == "study":
        from fewlabel.studies.running import study

        return study
    if name in __all__:
        from fewlabel.api import loading

        return getattr(loading, name)
    raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
