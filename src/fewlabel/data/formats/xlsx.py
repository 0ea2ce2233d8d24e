"""Excel workbooks. Cells keep their types, and formulas are read as their last results."""

import datetime
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import cell_text, object_cells, python_values
from fewlabel.data.formats.grid import HEAD_ROWS, Row, has_usual_name, sheets_from_grid
from fewlabel.data.pieces import joined
from fewlabel.data.sheet import Sheet, check_width
from fewlabel.data.wording import counted

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CELL_LENGTH, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15


def read(path: Path) -> Iterator[Sheet]:
    grids = _read_grids(path)
    title = max(grids, key=lambda title: _rank(grids[title]), default="")
    rows = grids.get(title, [])
    check_width(width := max(map(len, rows), default=0), str(path))
    rows = [(*row, *[None] * (width - len(row))) if row else row for row in rows]
    sheet = joined(sheets_from_grid(lambda: rows, path, object_cells, separator=""))
    if sum(any(grid) for grid in grids.values()) > 1:
        sheet.notes.append(f"Read the sheet {title!r} of {path}, and not the others.")
    yield sheet


def write(sheets: Iterator[Sheet], path: Path) -> list[str]:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    sheet = joined(sheets)
    columns = [
        [name, *map(_excel_value, python_values(sheet.frame[name]))] for name in sheet.columns
    ]
    _check_fits(columns)
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet("rows")
    replaced = 0

    def cell(value: Any) -> Any:
        nonlocal replaced
        if not isinstance(value, str):
            return value
        text, count = ILLEGAL_CHARACTERS_RE.subn("\N{REPLACEMENT CHARACTER}", value)
        replaced, written = replaced + count, WriteOnlyCell(worksheet, text)
        written.data_type = "s"  # or "=1+1" would be a formula
        return written

    try:
        for row in zip(*columns, strict=True):
            worksheet.append(list(map(cell, row)))
        workbook.save(content := io.BytesIO())
    except Exception as error:  # Its XML library has errors of its own for a full disk.
        with suppress(Exception):
            worksheet.close()
        raise OSError(str(error)) from error
    path.write_bytes(content.getvalue())
    if replaced:
        return [f"Replaced {counted(replaced, 'control character')} that xlsx cannot hold."]
    return []


def _read_grids(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    grids = {}
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        try:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for worksheet in workbook.worksheets:
                if worksheet.sheet_state == "visible":
                    worksheet.reset_dimensions()  # Some programs record a wrong size.
                    grids[worksheet.title] = [_trimmed(row) for row in worksheet.values]
        except Exception:  # A damaged workbook fails in the zip, XML or openpyxl layer.
            raise FewLabelError(
                f"{path} is damaged, has a password or is not an Excel workbook. "
                "Open it and save it again as .xlsx or CSV."
            ) from None
    return grids


def _trimmed(row: Row) -> Row:
    """Without the empty cells that formatting leaves at the end."""
    end = len(row)
    while end and row[end - 1] is None:
        end -= 1
    return tuple(row[:end])


def _rank(rows: list[Row]) -> tuple[bool, int]:
    """The data is on the fullest sheet, of those with a familiar header if there are any."""
    return any(map(has_usual_name, rows[:HEAD_ROWS])), sum(map(len, rows))


def _excel_value(value: Any) -> Any:
    if isinstance(value, int):
        return value if abs(value) < 10**_EXCEL_DIGITS else str(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None):
        return value
    return cell_text(value) or None


def _check_fits(columns: list[list[Any]]) -> None:
    longest = max(len(value) for column in columns for value in column if isinstance(value, str))
    for size, limit, what in (
        (len(columns[0]), _EXCEL_ROWS, "rows"),
        (len(columns), _EXCEL_COLUMNS, "columns"),
        (longest, _EXCEL_CELL_LENGTH, "characters in a cell"),
    ):
        if size > limit:
            raise FewLabelError(
                f"An xlsx file holds at most {limit:,} {what}, and these rows need {size:,}. "
                "Write a .csv or .parquet file instead."
            )
