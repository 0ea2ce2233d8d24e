"""Turns DataFrames into the rows that a run takes, and its outputs back into DataFrames."""

import io
import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Source, read_source
from fewlabel.data.io.images import open_image
from fewlabel.data.io.sheet import Sheet, check_names, column_name
from fewlabel.data.io.source import FRAME
from fewlabel.data.io.writing import Added, free_names
from fewlabel.data.schema.roles import is_image
from fewlabel.data.values.cells import object_cells


def is_path(rows: Any) -> bool:
    """Return whether an argument names a file or folder."""
    return isinstance(rows, str | os.PathLike)


def as_source(rows: Any, name: str, encoding: str | None = None) -> Source:
    """Read a path, or copy a DataFrame, which messages will call `name`."""
    if is_path(rows):
        return read_source(rows, encoding)
    frame = rows.to_pandas() if hasattr(rows, "to_pandas") else rows  # polars, pyarrow, datasets
    if not isinstance(frame, pd.DataFrame):
        raise FewLabelError(
            f"Give a DataFrame or a path, not a {type(rows).__name__}. For lists and arrays, "
            "use FewLabelClassifier."
        )
    if frame.empty:
        raise FewLabelError(f"There are no rows in {name}. Give at least one.")
    names = [column_name(str(each), position) for position, each in enumerate(frame.columns)]
    check_names(names, name)
    index = rows.index if isinstance(rows, pd.DataFrame) else None
    frame = frame.set_axis(names, axis=1).reset_index(drop=True).copy()
    for column in frame.columns[frame.dtypes == object]:  # noqa: E721
        if any(map(is_image, frame[column].dropna()[:1])):
            frame[column] = object_cells([_storable(cell) for cell in frame[column]])
    sheet = Sheet(frame, name, range(len(frame)), base=Path.cwd(), own_index=index)
    return Source(Path(f"<{name}>"), FRAME, (sheet,))


def _storable(cell: Any) -> Any:
    """A picture as a path or as PNG bytes, so that a saved run finds the very same rows."""
    if isinstance(cell, os.PathLike):
        return os.fspath(cell)
    if isinstance(cell, bytes | bytearray | dict) or not is_image(cell):
        return cell
    if (picture := open_image(cell)) is None:
        return None
    picture.save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def with_columns(source: Source, added: Added) -> pd.DataFrame:
    """Return the rows as given, and then the `added` columns under the names they have in files."""
    names = free_names(source, added)
    ours = pd.DataFrame({names[name]: _series(values) for name, values in added.items()})
    return pd.concat([source.frame, ours], axis=1).set_axis(source.index)


def _series(values: Any) -> pd.Series:
    if not isinstance(values, pa.Array):
        return pd.Series(values)
    # pandas would turn lists of labels into arrays.
    return object_cells(values.to_pylist()) if pa.types.is_list(values.type) else values.to_pandas()
