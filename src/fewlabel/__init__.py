"""Semi-supervised classification of texts, images and tables, with an honest verdict."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fewlabel.api.classifier import FewLabelClassifier
    from fewlabel.api.generator import FewLabelGenerator
    from fewlabel.api.loading import load
    from fewlabel.api.multilabel import FewLabelMultiLabelClassifier
    from fewlabel.api.run import Run, fit, open_run
    from fewlabel.studies.running import study

__all__ = [
    "FewLabelClassifier",
    "FewLabelError",
    "FewLabelGenerator",
    "FewLabelMultiLabelClassifier",
    "Run",
    "fit",
    "load",
    "open_run",
    "study",
]
_MODULES = {"study": "studies.running"} | dict.fromkeys(("Run", "fit", "open_run"), "api.run")


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, which `fewlabel --help` should not wait for.
    if name in __all__:
        return getattr(import_module(f"fewlabel.{_MODULES.get(name, 'api.loading')}"), name)
    raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
