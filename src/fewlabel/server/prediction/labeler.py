"""A model that stays loaded, and its answers as JSON values."""

from typing import Any

from fewlabel.core import progress
from fewlabel.data import Inputs
from fewlabel.data.values.cells import cell_text
from fewlabel.encoders.pretrained.engine import serving
from fewlabel.model.threshold import rounded
from fewlabel.workflow.tasks import TASKS


class Labeler:
    """Gives each row what ``predict --scores`` adds to it, and caches nothing of the rows."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._classes = [cell_text(name) for name in getattr(model, "class_values", ())]
        self._engines: dict[Any, Any] = {}

    def __call__(self, inputs: Inputs) -> list[dict[str, Any]]:
        with serving(self._engines), progress.hidden():
            predictions = self._model.predict(inputs)
        added = TASKS[self._model.task].columns(self._model, predictions)
        columns = {name: values.to_pylist() for name, values in added.items()}
        if self._classes:
            scores = rounded(predictions.probabilities).tolist()
            columns["scores"] = [
                dict(zip(self._classes, row, strict=True)) if is_read else None
                for row, is_read in zip(scores, predictions.readable, strict=True)
            ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
