"""Parquet. Columns keep their Arrow types from reading to writing."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fewlabel.core.errors import FewLabelError
from fewlabel.core.threads import read_ahead, write_behind
from fewlabel.data.io.formats.lines import PIECE_BYTES, PIECE_ROWS
from fewlabel.data.io.formats.xlsx_cells import unformatted
from fewlabel.data.io.pieces import joined
from fewlabel.data.io.sheet import Sheet, check_names
from fewlabel.data.values.cells import as_text, holds_text, python_values

_BUFFER = 2**20  # bytes. Without one, a whole row group is read at once.


def read(path: Path) -> Iterator[Sheet]:
    """Read a Parquet file in pieces."""
    with path.open("rb") as stream, ExitStack() as reading:
        try:
            file = pq.ParquetFile(stream, buffer_size=_BUFFER, pre_buffer=False)
            schema, about, start = file.schema_arrow, file.metadata, 1
            check_names(schema.names, str(path))
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            rows = min(PIECE_ROWS, 1 + PIECE_BYTES * about.num_rows // max(1, size))
            batches = read_ahead(file.iter_batches(rows, use_threads=False))
            reading.callback(batches.close)  # before the file, if the caller stops early
            for batch in batches if about.num_rows else [schema.empty_table()]:
                columns = {n: _cells(batch[n]) for n in schema.names}
                yield Sheet(
                    pd.DataFrame(columns),
                    str(path),
                    range(start, start := start + batch.num_rows),
                    base=path.parent,
                    index_columns=[name for name in index if isinstance(name, str)],
                    parquet_metadata=schema.metadata,
                )
        except (pa.ArrowException, OSError):
            raise FewLabelError(
                f"{path} is damaged or is not a Parquet file. Export it again."
            ) from None


def _cells(array: pa.Array) -> pd.arrays.ArrowExtensionArray:
    """Arrow can do little with its view types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pd.arrays.ArrowExtensionArray(
        array.cast(plain[array.type]) if array.type in list(plain) else array
    )


def write(sheets: Iterator[Sheet], path: Path) -> list[str]:
    """Write Parquet, and return notes on columns that had to become text."""
    if (first := next(sheets)).holds_objects:  # Only all of them show which type fits.
        first = joined(chain([first], sheets))
    table, notes = _table(first)
    # Floats seldom repeat, so a dictionary of them would cost time and save nothing.
    repeating = [
        column.name
        for column in table.schema
        if not (pa.types.is_nested(column.type) or pa.types.is_floating(column.type))
    ]
    with pq.ParquetWriter(path, table.schema, use_dictionary=repeating) as writer:
        rest = (_table(sheet)[0].cast(table.schema) for sheet in sheets)
        write_behind(writer.write_table, chain([table], rest))
    return notes


def _table(sheet: Sheet) -> tuple[pa.Table, list[str]]:
    arrays, notes = {}, []
    for name in sheet.columns:
        cells = sheet.frame[name]
        try:
            is_typed = isinstance(cells.dtype, pd.ArrowDtype) or holds_text(cells)
            values = cells.array if is_typed else list(map(unformatted, python_values(cells)))
            arrays[name] = pa.array(values)
            if cells.dtype == object:  # JSON can hold what Parquet cannot, such as {}.
                pq.write_table(pa.table({name: arrays[name][:0]}), pa.BufferOutputStream())
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            arrays[name] = pa.array(as_text(cells).mask(cells.isna()).array)
            notes.append(f"Wrote column {name!r} as text, since no Parquet type fits all of it.")
    return pa.table(arrays, metadata=sheet.parquet_metadata), notes
