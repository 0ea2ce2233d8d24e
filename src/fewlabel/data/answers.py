"""Reads a person's labels for given rows, and checks that they are for these very rows."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import GAP_SPELLINGS, as_text, python_values, spelling_key
from fewlabel.data.columns import read_texts
from fewlabel.data.dataset import Column, ImageSource, Inputs
from fewlabel.data.images import image_fingerprint
from fewlabel.data.numeric import read_numbers
from fewlabel.data.questions import ROW
from fewlabel.data.rows import row_fingerprints
from fewlabel.data.sheet import Sheet
from fewlabel.data.source import read_source
from fewlabel.data.wording import counted, listed, quoted
from fewlabel.data.writing import OWN_PREFIX

FINGERPRINT = "fingerprint"  # The labeling page keeps this in place of a row's inputs.
_ROUNDING = 5e-3  # A spreadsheet may save only three digits of a long number.


@dataclass(frozen=True)
class Answers:
    name: str
    labels: dict[int, str]  # by row, as typed; "" for one that was skipped
    notes: list[str] = field(default_factory=list)
    yields: bool = False  # to another label for the same row, where a file would be refused


def read_answers(path: Path, inputs: Inputs, fingerprints: np.ndarray | None = None) -> Answers:
    """`fingerprints` are those of `inputs`, if they are at hand."""
    sheet = read_source(path).sheets[0]
    cure = "Give a file that audit or suggest wrote, with its labels filled in."
    position = sheet.find(OWN_PREFIX + ROW) or sheet.require(ROW, cure)
    label = sheet.find(inputs.schema.label) or sheet.find("label")
    given = as_text(sheet.frame[label or sheet.require(inputs.schema.label, cure)]).str.strip()
    rows = _positions(sheet, position)
    if set(sheet.columns) == {position, FINGERPRINT, label}:
        present = row_fingerprints(inputs) if fingerprints is None else fingerprints
        return _by_fingerprint(sheet, rows, given.tolist(), present)

    if (beyond := rows >= len(inputs)).any():
        problem = f"is past the data's {counted(len(inputs), 'row')}. {_ELSEWHERE}"
        raise sheet.cell_error(int(beyond.argmax()), position, problem)
    notes = list(sheet.notes)
    if len(sheet.columns) == 2:
        notes.append(f"{path} has no input columns, so its row numbers were taken on trust.")
    else:
        _check_same(sheet, rows, inputs.take(rows))
    labels: dict[int, str] = {}
    for line, (row, text) in enumerate(zip(rows.tolist(), given, strict=True)):
        if text and spelling_key(labels.get(row) or text) != spelling_key(text):
            problem = f"is there twice, as {quoted(labels[row])} and {quoted(text)}. Keep one."
            raise sheet.cell_error(line, position, problem)
        labels[row] = labels.get(row) or text
    return Answers(str(path), labels, notes)


_ELSEWHERE = (
    "These answers belong to another file, or the rows have changed since. Give the data that "
    "they were drawn from, and change nothing in them but the labels."
)


def _positions(sheet: Sheet, name: str) -> np.ndarray:
    keys = [spelling_key(text) for text in as_text(sheet.frame[name])]
    for line, key in enumerate(keys):
        if not (key.isdecimal() and len(key) < 16):
            raise sheet.cell_error(line, name, "is no row number. Leave that column as it was.")
    return np.array([int(key) for key in keys])


def _by_fingerprint(
    sheet: Sheet, rows: np.ndarray, given: list[str], present: np.ndarray
) -> Answers:
    """Such a label follows its row when the data is sorted or grows."""
    labels, lost = {}, 0
    for line, mark in enumerate(as_text(sheet.frame[FINGERPRINT])):
        if not re.fullmatch("x[0-9a-f]{16}", mark):
            raise sheet.cell_error(line, FINGERPRINT, "is no fingerprint. Leave it as it was.")
        row, fingerprint = int(rows[line]), np.uint64(int(mark[1:], 16))
        if fingerprint in present[row : row + 1]:
            labels[row] = given[line]
        elif len(moved := np.flatnonzero(present == fingerprint)):
            labels[int(moved[0])] = given[line]
        else:
            lost += 1
    note = f"{sheet.name} keeps {counted(lost, 'label')} for rows that this data does not have."
    return Answers(sheet.name, labels, [note] * bool(lost), yields=True)


def fingerprint_text(fingerprint: int) -> str:
    return f"x{fingerprint:016x}"


def _check_same(sheet: Sheet, rows: np.ndarray, inputs: Inputs) -> None:
    columns = [(name, c) for c in inputs.schema.columns if (name := sheet.find(c.name))]
    if not columns:
        wanted = listed(column.name for column in inputs.schema.columns)
        raise FewLabelError(f"{sheet.name} has none of the columns {wanted}. {_ELSEWHERE}")
    for name, column in columns:
        for line, is_same in enumerate(_compared(sheet, name, column, inputs)):
            # A program that filled in the labels may have blanked a text such as NA.
            if not is_same and not _is_gap(python_values(sheet.frame[name].iloc[[line]])[0]):
                problem = f"is not what row {rows[line]} of the data holds. {_ELSEWHERE}"
                raise sheet.cell_error(line, name, problem)


def _is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in GAP_SPELLINGS)


def _compared(sheet: Sheet, name: str, column: Column, inputs: Inputs) -> Iterator[bool]:
    """Dates are left out: a spreadsheet respells them, and a few rows cannot show how."""
    cells = sheet.frame[name]
    if column.role == "text":
        yield from map(_same_words, read_texts(sheet, name), inputs.texts[column.name])
    elif column.role == "image" and inputs.images is not None:
        yield from map(_same_picture, python_values(cells), inputs.images)
    elif column.role == "category" and inputs.table is not None:
        yield from map(_same_words, as_text(cells), inputs.table[column.name].fillna(""))
    elif column.role == "number" and inputs.table is not None:
        is_alike = sheet.separator == inputs.schema.separator
        numbers = read_numbers(sheet, name, column if is_alike else replace(column, spelling=""))
        yield from np.isclose(numbers, inputs.table[column.name], _ROUNDING, 1e-9, equal_nan=True)
    elif column == inputs.schema.columns[0] and isinstance(inputs.array, np.ndarray):
        yield from map(_starts, python_values(cells), inputs.array)


def _same_words(first: str, second: str) -> bool:
    """A spreadsheet drops the zeros of 007."""
    return spelling_key(first).lstrip("0") == spelling_key(second).lstrip("0")


def _same_picture(cell: Any, picture: ImageSource) -> bool:
    cell = (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell
    if isinstance(cell, bytes):
        return image_fingerprint(cell) == image_fingerprint(picture)
    given = PurePosixPath(str(cell).strip().replace("\\", "/"))
    if isinstance(picture, Path):
        return PurePosixPath(picture.as_posix()).parts[-len(given.parts) :] == given.parts
    return given.stem == image_fingerprint(picture).hex()


def _starts(cell: Any, vector: np.ndarray) -> bool:
    try:
        numbers = np.array(json.loads(cell) if isinstance(cell, str) else cell, float).ravel()
        return np.allclose(numbers, vector[: len(numbers)], _ROUNDING, 1e-6, equal_nan=True)
    except (ValueError, TypeError):
        return False
