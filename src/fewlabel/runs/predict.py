"""Labels the rows of a file."""

from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import check_writable, inputs_from_source, read_source, write_rows
from fewlabel.data.selection import own_outputs
from fewlabel.estimators.saving import load_model
from fewlabel.estimators.writing_model import WritingModel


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
    progress.notice(*source.notes)
    if isinstance(model, WritingModel):
        columns = model.predict(inputs).columns
    else:
        predictions = model.predict(inputs)
        progress.notice(*predictions.notes(inputs))
        columns = model.columns(predictions)
    progress.notice(*write_rows(source, columns, out).notes)
    return int(np.isfinite(columns["confidence"]).sum())


def _is_earlier_output(path: Path) -> bool:
    try:
        return bool(own_outputs(read_source(path).sheets[0]))
    except FewLabelError:
        return path.stat().st_size == 0
