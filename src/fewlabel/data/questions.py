"""Writes rows for a person to label."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fewlabel.core.atomic import new_file
from fewlabel.core.errors import FewLabelError
from fewlabel.data.answers import ROW, read_answers
from fewlabel.data.cells import TEXT, cells_at, object_cells
from fewlabel.data.dataset import FileBytes, Inputs
from fewlabel.data.images import image_fingerprint
from fewlabel.data.selection import own_outputs
from fewlabel.data.source import Source, read_source
from fewlabel.data.writing import OWN_PREFIX, write_rows


def write_questions(source: Source, inputs: Inputs, rows: np.ndarray, path: Path) -> list[str]:
    """The rows with their position and a blank label, and no model's guess. Gives notes."""
    whole, label = source.whole, inputs.schema.label
    hidden = {whole.find(label), *own_outputs(whole), whole.find(OWN_PREFIX + ROW)} - {None}
    shown = (name for name in source.frame.columns if name not in hidden)
    frame = pd.DataFrame({name: cells_at(source.frame[name], rows) for name in shown})
    frame.insert(0, OWN_PREFIX + ROW if whole.find(ROW) else ROW, object_cells(rows.tolist()))
    frame[label] = pd.Series([None] * len(rows), dtype=TEXT)
    _check_replaceable(path, list(frame.columns), source, inputs)
    notes = []
    if pictures := inputs.take(rows).images:
        column = whole.find(inputs.schema.columns[0].name)
        held = [bytes(picture) for picture in pictures if isinstance(picture, FileBytes)]
        if source.format == "folder":  # Whole paths tell one folder's 0001.png from another's.
            frame[column] = object_cells([str(picture) for picture in pictures])
        elif len(held) == len(pictures) and path.suffix.lower() != ".parquet":
            folder = path.with_name(f"{path.stem}-pictures")
            frame[column] = object_cells([_saved(picture, folder) for picture in held])
            notes.append(f"The pictures are in {folder}.")
    sheet = replace(whole, frame=frame, parquet_metadata=None)
    return notes + write_rows(replace(source, sheets=(sheet,)), {}, path).notes


def _saved(picture: bytes, folder: Path) -> str:
    """Its name is its fingerprint, by which the answer is checked."""
    with Image.open(io.BytesIO(picture)) as image:
        name = f"{image_fingerprint(picture).hex()}.{(image.format or 'png').lower()}"
    with new_file(folder / name) as draft:
        draft.write_bytes(picture)
    return f"{folder.name}/{name}"


def _check_replaceable(path: Path, columns: list[str], source: Source, inputs: Inputs) -> None:
    """Only an earlier file of questions on these rows is, if nobody has begun to answer it."""
    if not path.exists() or path.stat().st_size == 0:
        return
    with suppress(FewLabelError):
        is_ours = read_source(path).sheets[0].columns == columns
        if is_ours and not any(read_answers(path, source, inputs).labels.values()):
            return
    raise FewLabelError(
        f"{path} holds labels or other work of yours, which is never overwritten. "
        "Name another --out, or delete it first."
    )
