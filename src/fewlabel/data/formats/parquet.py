"""Parquet. Columns keep their Arrow types from reading to writing."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import as_text, holds_text, python_values
from fewlabel.data.sheet import Sheet, check_names


def read(path: Path) -> Sheet:
    with path.open("rb") as stream:
        try:
            file = pq.ParquetFile(stream)
            check_names(file.schema_arrow.names, str(path))
            table = file.read()
        except (pa.ArrowException, OSError):
            raise FewLabelError(
                f"{path} is damaged or is not a Parquet file. Export it again."
            ) from None
    columns = {name: pd.arrays.ArrowExtensionArray(table[name]) for name in table.column_names}
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return Sheet(
        pd.DataFrame(columns),
        str(path),
        range(1, len(table) + 1),
        base=path.parent,
        index_columns=[name for name in index if isinstance(name, str)],
        parquet_metadata=table.schema.metadata,
    )


def write(sheet: Sheet, path: Path) -> list[str]:
    arrays, notes = {}, []
    for name in sheet.columns:
        cells = sheet.frame[name]
        try:
            is_typed = isinstance(cells.dtype, pd.ArrowDtype) or holds_text(cells)
            arrays[name] = pa.array(cells.array if is_typed else python_values(cells))
            if cells.dtype == object:  # JSON can hold what Parquet cannot, such as {}.
                pq.write_table(pa.table({name: arrays[name][:0]}), pa.BufferOutputStream())
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            arrays[name] = pa.array(as_text(cells).mask(cells.isna()).array)
            notes.append(f"Wrote column {name!r} as text, since no Parquet type fits all of it.")
    pq.write_table(pa.table(arrays, metadata=sheet.parquet_metadata), path)
    return notes
