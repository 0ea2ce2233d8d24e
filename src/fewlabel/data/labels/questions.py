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
from fewlabel.data.io.own_columns import own_outputs
from fewlabel.data.io.source import Source, read_utf8_source
from fewlabel.data.io.writing import OWN_PREFIX, write_rows
from fewlabel.data.labels.answers import NEW_ROW, ROW, label_texts
from fewlabel.data.values.cells import TEXT, cells_at, object_cells, python_values


def questions(
    source: Source, inputs: Inputs, rows: np.ndarray, are_new: bool = False
) -> pd.DataFrame:
    """Return rows to label: their position, their columns and a blank label.

    No model's guess is shown, since it would bias the answers. `are_new` marks the rows as coming
    from another file than the run's data.
    """
    if are_new or source.path.is_dir():  # Whole paths tell one folder's 0001.png from another's.
        source = with_whole_paths(source, inputs)
    whole, label = source.whole, inputs.schema.label
    hidden = {*map(whole.find, [label, OWN_PREFIX + ROW, NEW_ROW, *inputs.schema.guesses])}
    hidden |= {*map(whole.find, inputs.schema.label_columns)} | own_outputs(whole)
    shown = (name for name in source.frame.columns if name not in hidden)
    frame = pd.DataFrame({name: cells_at(source.frame[name], rows) for name in shown})
    position = NEW_ROW if are_new else OWN_PREFIX + ROW if whole.find(ROW) else ROW
    frame.insert(0, position, object_cells(rows.tolist()))
    frame[label] = pd.Series([None] * len(rows), dtype=TEXT)
    return frame


def with_whole_paths(source: Source, inputs: Inputs) -> Source:
    """Return the rows with absolute paths for their pictures, so that they can be put anywhere."""
    if not any(isinstance(picture, Path) for picture in inputs.images or []):
        return source
    whole = source.whole
    column = whole.require(_picture_column(inputs), "")
    pairs = zip(inputs.images or [], python_values(whole.frame[column]), strict=True)
    cells = [str(image.absolute()) if isinstance(image, Path) else cell for image, cell in pairs]
    frame = whole.frame.assign(**{column: object_cells(cells)})
    return replace(source, sheets=(replace(whole, frame=frame, row_numbers=range(len(frame))),))


def _picture_column(inputs: Inputs) -> str:
    return next(column.name for column in inputs.schema.columns if column.role == "image")


def write_questions(
    source: Source, inputs: Inputs, rows: np.ndarray, path: Path, are_new: bool = False
) -> list[str]:
    """Write the `questions` to a file, and return notes."""
    frame, notes = questions(source, inputs, rows, are_new), []
    pictures = inputs.take(rows).images or []
    contents = [bytes(picture) for picture in pictures if isinstance(picture, FileBytes)]
    if pictures and len(contents) == len(pictures) and path.suffix.lower() != ".parquet":
        folder = path.with_name(f"{path.stem}-pictures")
        column = source.whole.find(_picture_column(inputs))
        frame[column] = object_cells([_saved(picture, folder) for picture in contents])
        notes.append(f"The pictures are in {folder}.")
    sheet = replace(source.whole, frame=frame, parquet_metadata=None)
    return notes + write_rows(replace(source, sheets=(sheet,)), {}, path).notes


def _saved(picture: bytes, folder: Path) -> str:
    """Its name is its fingerprint, by which the answer is checked."""
    with Image.open(io.BytesIO(picture)) as image:
        name = f"{image_fingerprint(picture).hex()}.{(image.format or 'png').lower()}"
    with output_file(folder / name) as draft:
        draft.write_bytes(picture)
    return f"{folder.name}/{name}"


def check_questions_file(path: Path, label: str, read: Iterable[Path]) -> None:
    """Refuse a path that holds answers or other work, or is among the files that are `read`."""

    def is_unanswered() -> bool:
        sheet = read_utf8_source(path).sheets[0]
        has_positions = sheet.columns[0] in (ROW, OWN_PREFIX + ROW, NEW_ROW)
        return has_positions and not any(label_texts(sheet, label))

    check_output(path, read, is_unanswered)
