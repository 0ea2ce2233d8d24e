"""Excel workbooks. Cells keep their types, and formulas are read as their last results."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.data.io.formats.grid import HEAD_ROWS, Row, has_usual_name, sheets_from_grid
from fewlabel.data.io.formats.xlsx_cells import Formatted, from_cell, to_cell_value
from fewlabel.data.io.pieces import joined
from fewlabel.data.io.sheet import Sheet, check_width
from fewlabel.data.values.cells import object_cells, python_values

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CELL_LENGTH = 1_048_576, 16_384, 32_767

Place = tuple[int, int]  # a row and a column, from 1


def read(path: Path) -> Iterator[Sheet]:
    """Read the visible sheet that most likely holds the data."""
    grids, formulas = _read_grids(path)
    title = max(grids, key=lambda title: _rank(grids[title]), default="")
    rows = grids.get(title, [])
    unsaved: list[Place] = []
    if formulas.get(title):
        rows, unsaved = _read_results(path, title, formulas[title])
    # The last row may hold totals, which are not read.
    _check_saved([place for place in unsaved if place[0] < len(rows)], title, path)
    check_width(width := max(map(len, rows), default=0), str(path))
    rows = [(*row, *[None] * (width - len(row))) if row else row for row in rows]
    sheet = joined(sheets_from_grid(lambda: rows, path, object_cells, separator=""))
    if unsaved and (sheet.row_numbers[-1] == len(rows) or not rows[-1]):
        _check_saved(unsaved, title, path)
    if sum(any(grid) for grid in grids.values()) > 1:
        sheet.notes.append(f"Read the sheet {title!r} of {path}, and not the others.")
    yield sheet


def write(sheets: Iterator[Sheet], path: Path) -> list[str]:
    """Write a workbook of one sheet, in which no text runs as a formula."""
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell

    sheet = joined(sheets)
    columns = [
        list(map(to_cell_value, [name, *python_values(sheet.frame[name])]))
        for name in sheet.columns
    ]
    _check_fits(columns)
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet("rows")

    def cell(value: Any) -> Any:
        if isinstance(value, Formatted):
            written = WriteOnlyCell(worksheet, value.value)
            written.number_format = value.number_format
        elif isinstance(value, str):
            written = WriteOnlyCell(worksheet, value)
            written.data_type = "s"  # or "=1+1" would be a formula
        else:
            return value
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
    return []


@contextmanager
def _worksheets(path: Path, results: bool) -> Iterator[dict[str, Any]]:
    """The visible sheets. openpyxl gives either their formulas or the saved `results` of those."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        try:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=results)
            visible = [each for each in workbook.worksheets if each.sheet_state == "visible"]
            for worksheet in visible:
                worksheet.reset_dimensions()  # Some programs record a wrong size.
            yield {worksheet.title: worksheet for worksheet in visible}
        except Exception:  # A damaged workbook fails in the zip, XML or openpyxl layer.
            raise FewLabelError(
                f"{path} is damaged, has a password or is not an Excel workbook. "
                "Open it and save it again as .xlsx or CSV."
            ) from None


def _read_grids(path: Path) -> tuple[dict[str, list[Row]], dict[str, set[Place]]]:
    """For each sheet its rows, and where its formulas are."""
    grids: dict[str, list[Row]] = {}
    formulas: dict[str, set[Place]] = {}
    with _worksheets(path, results=False) as worksheets:
        for title, worksheet in worksheets.items():
            grids[title], formulas[title] = [], set()
            for cells in worksheet.rows:
                grids[title].append(_trimmed(list(map(from_cell, cells))))
                formulas[title].update((c.row, c.column) for c in cells if c.data_type == "f")
    return grids, formulas


def _read_results(path: Path, title: str, formulas: set[Place]) -> tuple[list[Row], list[Place]]:
    """The rows with the results of their formulas, and the formulas that have none."""
    rows, unsaved, are_all_zero = [], [], True
    with _worksheets(path, results=True) as worksheets:
        for number, cells in enumerate(worksheets[title].rows, 1):
            rows.append(_trimmed(list(map(from_cell, cells))))
            for column, cell in enumerate(cells, 1):
                if (number, column) in formulas:
                    are_all_zero &= cell.value == 0
                    if cell.value is None and cell.data_type != "str":  # "str" is a saved "".
                        unsaved.append((number, column))
        if are_all_zero and _awaits_calculation(path):  # XlsxWriter saves 0 for every result.
            unsaved = sorted(formulas)
    while rows and not rows[-1] and len(rows) > max(formulas)[0]:
        rows.pop()
    return rows, unsaved


def _awaits_calculation(path: Path) -> bool:
    """openpyxl reports this flag as set even where the workbook lacks it."""
    with zipfile.ZipFile(path) as archive, suppress(KeyError):
        return bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
    return False


def _check_saved(unsaved: list[Place], title: str, path: Path) -> None:
    from openpyxl.utils import get_column_letter

    if unsaved:
        row, column = unsaved[0]
        raise FewLabelError(
            f"{path} has formulas with no saved result, the first in cell "
            f"{get_column_letter(column)}{row} of the sheet {title!r}. Open it in Excel or "
            "LibreOffice, recalculate it and save it, or replace the formulas with their values."
        )


def _trimmed(row: Row) -> Row:
    """Without the empty cells that formatting leaves at the end."""
    end = len(row)
    while end and row[end - 1] is None:
        end -= 1
    return tuple(row[:end])


def _rank(rows: list[Row]) -> tuple[bool, int]:
    """The data is on the fullest sheet, of those with a familiar header if there are any."""
    return any(map(has_usual_name, rows[:HEAD_ROWS])), sum(map(len, rows))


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
