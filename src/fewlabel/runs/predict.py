"""Labels the rows of a file."""

from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Source, check_writable, inputs_from_source, read_source, write_rows
from fewlabel.data.selection import own_outputs
from fewlabel.estimators.model import Model, Predictions
from fewlabel.estimators.saving import load_model


def predict_file(run: Path, data: Path, out: Path) -> int:
    """Write the rows of `data` with their predictions to `out`. Gives the number predicted."""
    check_writable(out)
    model, _ = load_model(run)
    source = read_source(data)
    if out.exists() and (out.samefile(data) or not _is_earlier_output(out)):
        raise FewLabelError(
            f"{out} is the input or another file of yours, which is never overwritten. "
            "Name another --out, or delete it first."
        )
    inputs = inputs_from_source(source, model.schema)
    predictions = model.predict(inputs)
    progress.notice(*source.notes, *predictions.notes(inputs))
    write_predictions(source, model, predictions, out)
    return int(predictions.readable.sum())


def _is_earlier_output(path: Path) -> bool:
    try:
        return bool(own_outputs(read_source(path).sheets[0]))
    except FewLabelError:
        return path.stat().st_size == 0


def write_predictions(source: Source, model: Model, predictions: Predictions, path: Path) -> None:
    added = {
        "prediction": model.named(predictions),
        "confidence": predictions.probabilities.max(axis=1).round(4),
        "novel": np.where(predictions.readable, predictions.novelty > 1, np.array(None)),
    }
    progress.notice(*write_rows(source, added, path).notes)
