"""The rows of a request: checked, and then read as `predict` reads a file of JSON Lines."""

import base64
import io
import json
import re
from dataclasses import replace
from typing import Any

import pandas as pd
from PIL import Image

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data import Column, Inputs, Schema
from fewlabel.data.inputs import read_inputs
from fewlabel.data.io.images import pixel_count
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import object_cells, spelling_key

# A number takes 2 bytes or more, so no request's array reaches `scratch.LARGE`, and so the disk.
MAX_BYTES = 16_000_000
MAX_ROWS = 1000
MAX_PIXELS = 100_000_000  # of all its pictures: a small file can hold a huge one

_NAME = "The request"
_DATA_URL = re.compile(r"data:[^,]{0,100};base64,")
_NUMBER_TYPES = {int, float, type(None)}


class TooLargeError(FewLabelError):
    """A request is past one of the limits."""


class MalformedError(FewLabelError):
    """A request's body is not JSON."""


class RowReader:
    """Reads requests by a model's schema.

    Attributes
    ----------
    columns : dict of str to Column
        The model's columns, by their names in a request.
    """

    def __init__(self, schema: Schema) -> None:
        # A model that was fitted on an array has no columns, and a folder's column is "path".
        columns = schema.columns or [Column("vector", "vector")]
        self.schema = replace(schema, columns=columns)
        is_lone_picture = [column.role for column in columns] == ["image"]
        self.columns = {"image" if is_lone_picture else c.name: c for c in columns}

    def read(self, body: bytes) -> Inputs:
        """Parse a request's body, or raise a `FewLabelError` that names the first bad cell."""
        rows = [self._cells(row, number) for number, row in enumerate(_rows_in(body))]
        cells = {name: [row[name] for row in rows] for name in self.columns}
        for name, column in self.columns.items():
            if column.role == "image":
                cells[name] = _pictures(cells[name], name)
        frame = {column.name: object_cells(cells[name]) for name, column in self.columns.items()}
        sheet = Sheet(pd.DataFrame(frame, copy=False), _NAME, range(len(rows)))
        return read_inputs([sheet], self.schema)

    def example(self) -> dict[str, Any]:
        """A row that the model can label."""
        row: dict[str, Any] = {}
        numbers_left = self.schema.width - sum(c.role == "number" for c in self.columns.values())
        for name, column in self.columns.items():
            if column.role == "image":
                Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "png")
                row[name] = base64.b64encode(file.getvalue()).decode()
            elif column.role == "vector":
                row[name], numbers_left = [0] * numbers_left, 0
            else:
                row[name] = "A text." if column.role == "text" else None
        return row

    def _cells(self, row: Any, number: int) -> dict[str, Any]:
        """One row's cells. It must have each column, whatever the rows beside it have."""
        if not isinstance(row, dict):
            raise FewLabelError(
                f"{_NAME}, row {number} is not a JSON object with {listed(self.columns)}."
            )
        if not all(name in row for name in self.columns):
            row = self._with_own_names(row, number)
        width = 0
        for name, column in self.columns.items():
            value = row[name]
            if column.role != "vector":
                if isinstance(value, list | dict):
                    raise _cell_error(number, name, "is a list or an object. Give one value.")
                width += 1
            elif isinstance(value, list) and _NUMBER_TYPES.issuperset(map(type, value)):
                width += len(value)
            else:
                raise _cell_error(number, name, "is not a list of numbers.")
        if self.schema.kind == "array" and width != self.schema.width:
            raise FewLabelError(
                f"{_NAME}, row {number} has {counted(width, 'number')}, but the model takes "
                f"{self.schema.width:,}."
            )
        return row

    def _with_own_names(self, row: dict[str, Any], number: int) -> dict[str, Any]:
        """As in a file, a name matches in any letter case if it does not exactly."""
        others = {spelling_key(n): value for n, value in row.items() if n not in self.columns}
        keys = {name: spelling_key(column.name) for name, column in self.columns.items()}
        if missing := [name for name in keys if name not in row and keys[name] not in others]:
            raise FewLabelError(
                f"{_NAME}, row {number} has no column {listed(missing)}, which the model needs. "
                "For a missing value, give null."
            )
        return {name: row[name] if name in row else others[keys[name]] for name in keys}


def unreadable_picture(row: int) -> FewLabelError:
    """The error for a row whose picture cannot be decoded."""
    return FewLabelError(f"{_NAME}, row {row} has a picture that is damaged or cut short.")


def _rows_in(body: bytes) -> list[Any]:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise MalformedError(f"{_NAME} is not valid JSON in UTF-8: {error}") from None
    rows = request.get("rows") if isinstance(request, dict) else None
    if not isinstance(rows, list) or not rows:
        raise FewLabelError('Send one or more rows, as {"rows": [{"COLUMN": VALUE}]}.')
    if len(rows) > MAX_ROWS:
        raise TooLargeError(f"{_NAME} has {len(rows):,} rows. Send at most {MAX_ROWS:,} at once.")
    return rows


def _pictures(cells: list[Any], name: str) -> list[bytes]:
    """The pictures' files. They are bytes from here on, so nothing can take one for a path."""
    files, total = [], 0.0
    for row, cell in enumerate(cells):
        file = _decoded(cell) if isinstance(cell, str) else b""
        if (pixels := pixel_count(file)) is None:
            problem = "is not a picture's file in base64. Paths and URLs are never opened."
            raise _cell_error(row, name, problem)
        if (total := total + pixels) > MAX_PIXELS:
            raise TooLargeError(
                f"{_NAME}'s pictures have more than {MAX_PIXELS:,} pixels. Scale them down, or "
                "send fewer at once."
            )
        files.append(file)
    return files


def _decoded(text: str) -> bytes:
    start = prefix.end() if (prefix := _DATA_URL.match(text)) else 0
    try:
        return base64.b64decode("".join(text[start:].split()), validate=True)
    except ValueError:
        return b""


def _cell_error(row: int, name: str, problem: str) -> FewLabelError:
    return FewLabelError(f"{_NAME}, row {row}, column {quoted(name)}: it {problem}")
