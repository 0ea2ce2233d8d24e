"""Writes the user's rows back with columns added."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import output_file
from fewlabel.core.scratch import spans
from fewlabel.data.io.formats import WRITERS
from fewlabel.data.io.formats.lines import PIECE_BYTES, PIECE_ROWS
from fewlabel.data.io.own_columns import OWN_PREFIX
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.io.source import Source
from fewlabel.data.values.cells import object_cells, python_values, spelling_key, spread

Added = Mapping[str, Any]  # for each column, an array or a list


@dataclass(frozen=True)
class Written:
    """A file that was written, with the names that its added columns got."""

    path: Path
    columns: dict[str, str]  # for each added column, its name in the file
    notes: list[str]


def check_writable(path: str | Path) -> None:
    """Refuse a path that `write_rows` could not write, before any work is spent."""
    path = Path(path)
    if path.suffix.lower() not in WRITERS:
        raise FewLabelError(
            f"The format of {path} cannot be told from its name. "
            f"End it in one of {', '.join(WRITERS)}."
        )
    if path.is_dir():
        raise FewLabelError(f"{path} is a folder. Give the name of a file.")


def write_rows(source: Source, added: Added, path: str | Path) -> Written:
    """Write the rows as given, then the `added` columns, in which None and NaN are blanks."""
    return write_pieces(iter([(source, added)]), path)


def write_pieces(pieces: Iterator[tuple[Source, Added]], path: str | Path) -> Written:
    """Write as `write_rows` does, from pieces that need not all fit into memory."""
    path = Path(path)
    check_writable(path)
    source, added = first = next(pieces)
    names = free_names(source, added)
    notes = [
        f"The input already has a column {name!r}, so fewlabel's is named {final!r}."
        for name, final in names.items()
        if final != name
    ]
    if path.suffix.lower() != ".parquet":
        notes += [
            f"The bytes in column {name!r} are left out, since only Parquet can hold them."
            for name, cells in source.frame.items()
            if any(map(_has_bytes, python_values(spread(cells, 20))))
        ]
    sheets = (sheet for piece in chain([first], pieces) for sheet in _sheets(*piece, names))
    try:
        with output_file(path) as draft:
            notes += WRITERS[path.suffix.lower()](sheets, draft)
    except OSError as error:
        raise FewLabelError(
            f"{path} cannot be written: {error.strerror or error}. "
            "Check the folder's permissions and free space, or write somewhere else."
        ) from None
    return Written(path, names, notes)


def _sheets(source: Source, added: Added, names: dict[str, str]) -> Iterator[Sheet]:
    ours = pd.DataFrame({names[name]: _plain(values) for name, values in added.items()})
    if added and len(ours) != len(source):
        raise ValueError(f"{len(ours)} values were given for {len(source)} rows")
    frame, sheet = pd.concat([source.frame, ours], axis=1), source.sheets[0]
    if len(source.sheets) > 1:  # It describes the first file's index and types alone.
        sheet = replace(sheet, parquet_metadata=None)
    row_bytes = frame.memory_usage().sum() // len(frame)
    for span in spans(len(frame), min(PIECE_ROWS, 1 + PIECE_BYTES // max(1, row_bytes))):
        yield replace(sheet, frame=frame.iloc[span].reset_index(drop=True))


def free_names(source: Source, added: Added) -> dict[str, str]:
    """Return a name for each added column that none of the user's columns has."""
    taken = {spelling_key(name) for name in source.frame.columns}
    return {name: _free_name(name, taken) for name in added}


def _free_name(name: str, taken: set[str]) -> str:
    numbered = (f"{OWN_PREFIX}{name}_{number}" for number in count(2))
    candidates = chain([name, OWN_PREFIX + name], numbered)
    return next(candidate for candidate in candidates if spelling_key(candidate) not in taken)


def _has_bytes(value: Any) -> bool:
    return isinstance(value.get("bytes") if isinstance(value, dict) else value, bytes)


def _plain(values: Any) -> pd.Series:
    if isinstance(values, pa.Array):
        return pd.Series(pd.arrays.ArrowExtensionArray(values))
    return object_cells([v.item() if isinstance(v, np.generic) else v for v in values])
