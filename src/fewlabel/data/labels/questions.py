"""Writes rows for a person to label."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fewlabel.core.outputs import check_output, output_file
from fewlabel.data.dataset import FileBytes, Inputs
from fewlabel.data.io.images import image_fingerprint
from fewlabel.data.io.source import Source
from fewlabel.data.io.writing import OWN_PREFIX, write_rows
from fewlabel.data.labels.answers import ROW, read_answers
from fewlabel.data.schema.selection import own_outputs
from fewlabel.data.values.cells import TEXT, cells_at, object_cells


def write_questions(source: Source, inputs: Inputs, rows: np.ndarray, path: Path) -> list[str]:
    """Write rows to label: their position, their columns and a blank label. Return notes.

    No model's guess is shown, since it would bias the answers.
    """
    whole, label = source.whole, inputs.schema.label
    hidden = {whole.find(label), *own_outputs(whole), whole.find(OWN_PREFIX + ROW)} - {None}
    shown = (name for name in source.frame.columns if name not in hidden)
    frame = pd.DataFrame({name: cells_at(source.frame[name], rows) for name in shown})
    frame.insert(0, OWN_PREFIX + ROW if whole.find(ROW) else ROW, object_cells(rows.tolist()))
    frame[label] = pd.Series([None] * len(rows), dtype=TEXT)
    notes = []
    if pictures := inputs.take(rows).images:
        column = whole.find(inputs.schema.columns[0].name)
        contents = [bytes(picture) for picture in pictures if isinstance(picture, FileBytes)]
        if source.path.is_dir():  # Whole paths tell one folder's 0001.png from another's.
            frame[column] = object_cells([str(picture) for picture in pictures])
        elif len(contents) == len(pictures) and path.suffix.lower() != ".parquet":
            folder = path.with_name(f"{path.stem}-pictures")
            frame[column] = object_cells([_saved(picture, folder) for picture in contents])
            notes.append(f"The pictures are in {folder}.")
    sheet = replace(whole, frame=frame, parquet_metadata=None)
    return notes + write_rows(replace(source, sheets=(sheet,)), {}, path).notes


def _saved(picture: bytes, folder: Path) -> str:
    """Its name is its fingerprint, by which the answer is checked."""
    with Image.open(io.BytesIO(picture)) as image:
        name = f"{image_fingerprint(picture).hex()}.{(image.format or 'png').lower()}"
    with output_file(folder / name) as draft:
        draft.write_bytes(picture)
    return f"{folder.name}/{name}"


def check_questions_file(path: Path, source: Source, inputs: Inputs, read: Iterable[Path]) -> None:
    """Refuse a path that holds answers or other work, or is among the files that are `read`."""
    check_output(path, read, lambda: not any(read_answers(path, source, inputs).labels.values()))
