"""Writes rows for a person to label."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fewlabel.core.atomic import new_file
from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import TEXT, as_text, object_cells
from fewlabel.data.dataset import Inputs
from fewlabel.data.images import image_fingerprint
from fewlabel.data.selection import own_outputs
from fewlabel.data.source import Source, read_source
from fewlabel.data.writing import OWN_PREFIX, check_writable, write_rows

ROW = "row"


def check_free_for_questions(path: Path, label: str) -> None:
    """Only an earlier file of questions that nobody has begun to answer may be replaced."""
    check_writable(path)
    if not path.exists() or path.stat().st_size == 0:
        return
    try:
        sheet = read_source(path).sheets[0]
        is_ours = sheet.columns[0] in (ROW, OWN_PREFIX + ROW) and sheet.columns[-1] == label
        if is_ours and (as_text(sheet.frame[label]) == "").all():
            return
    except FewLabelError:
        pass
    raise FewLabelError(
        f"{path} holds labels or other work of yours, which is never overwritten. "
        "Name another --out, or delete it first."
    )


def write_questions(source: Source, inputs: Inputs, rows: np.ndarray, path: Path) -> list[str]:
    """The rows with their position and a blank label, and no model's guess. Gives notes."""
    first, label = source.sheets[0], inputs.schema.label
    whole = replace(first, frame=source.frame)
    hidden = {whole.find(label), *own_outputs(whole), whole.find(OWN_PREFIX + ROW)} - {None}
    frame = source.frame.drop(columns=list(hidden)).iloc[rows].reset_index(drop=True)
    notes = []
    if inputs.images is not None and path.suffix.lower() != ".parquet":
        pictures = [inputs.images[row] for row in rows]
        held = [picture for picture in pictures if isinstance(picture, bytes)]
        if len(held) == len(pictures):
            folder = path.with_name(f"{path.stem}-pictures")
            column = whole.find(inputs.schema.columns[0].name)
            frame[column] = object_cells([_saved(picture, folder) for picture in held])
            notes.append(f"The pictures are in {folder}.")
    frame.insert(0, OWN_PREFIX + ROW if whole.find(ROW) else ROW, object_cells(rows.tolist()))
    frame[label] = pd.Series([None] * len(rows), dtype=TEXT)
    sheet = replace(first, frame=frame, parquet_metadata=None)
    return notes + write_rows(replace(source, sheets=(sheet,)), {}, path).notes


def _saved(picture: bytes, folder: Path) -> str:
    """Its name is its fingerprint, by which the answer is checked."""
    with Image.open(io.BytesIO(picture)) as image:
        name = f"{image_fingerprint(picture).hex()}.{(image.format or 'png').lower()}"
    with new_file(folder / name) as draft:
        draft.write_bytes(picture)
    return f"{folder.name}/{name}"
