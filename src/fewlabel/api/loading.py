"""Opens a saved model as an estimator."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewlabel.api.classifier import FewLabelClassifier
from fewlabel.api.generator import FewLabelGenerator
from fewlabel.api.multilabel import FewLabelMultiLabelClassifier
from fewlabel.fitting.config import FitConfig, Unknown
from fewlabel.model.saving import explained, load_model

_ESTIMATORS: dict[str, Any] = {
    "classify": FewLabelClassifier,
    "multilabel": FewLabelMultiLabelClassifier,
    "generate": FewLabelGenerator,
}


def load(
    folder: str | os.PathLike, network: Any = None
) -> FewLabelClassifier | FewLabelMultiLabelClassifier | FewLabelGenerator:
    """Open a saved model, or the model of a run folder. No code from the folder is run.

    Parameters
    ----------
    folder : str or path
        What `save` or ``fewlabel fit`` wrote.
    network : torch.nn.Module, optional
        Your own module, if the model was trained with one. Its code is never saved.

    Returns
    -------
    FewLabelClassifier, FewLabelMultiLabelClassifier or FewLabelGenerator
        Fitted, and with the parameters of its fit.
    """
    model, settings = load_model(Path(folder), network)
    with explained(Path(folder)):
        return as_estimator(model, settings, network)


def as_estimator(model: Any, settings: dict[str, Any], network: Any = None) -> Any:
    """Return the fitted estimator for a model and the plain settings of its fit."""
    config = FitConfig.from_plain(settings)
    method, classes = config.method, config.classes
    is_default = method == type(method)() and not isinstance(method, Unknown)
    parameters = vars(replace(config, network=config.network or network)) | {
        "method": method.name if is_default else method,
        "encoder": config.encoders or None,
        "classes": list(classes) if classes and not any(classes.values()) else classes,
        "guesses": config.guesses or None,
        "teacher": config.teachers or None,
        "random_state": config.seed,
    }
    estimator = _ESTIMATORS[model.task]()
    estimator.set_params(**{n: parameters[n] for n in estimator.get_params() if n in parameters})
    return estimator._adopt(model, config)
