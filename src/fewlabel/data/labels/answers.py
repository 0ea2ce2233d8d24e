"""Reads a person's labels for given rows, and checks that they are for these very rows."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.dataset import Inputs
from fewlabel.data.io.formats.xlsx_cells import Formatted
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.io.source import Source, read_source, read_utf8_source
from fewlabel.data.io.writing import OWN_PREFIX
from fewlabel.data.labels.sameness import is_same_cell, is_same_picture
from fewlabel.data.rows import row_fingerprints
from fewlabel.data.schema.identifiers import has_id_name
from fewlabel.data.values.cells import as_text, cells_at, python_values, spelling_key

ROW = "row"
NEW_ROW = f"{OWN_PREFIX}new_row"  # in its place, for rows from another file than the run's data
# The labeling page keeps a row's fingerprint in place of its inputs, and the label's column.
FINGERPRINT, COLUMN, PICKED = "fingerprint", "column", "picked"


@dataclass(frozen=True)
class Answers:
    """The labels that a person gave in one file."""

    name: str
    labels: dict[int, str]  # by row, as typed; "" for one that was skipped
    notes: list[str] = field(default_factory=list)
    yields: bool = False  # A row's existing label wins. Otherwise a conflict is an error.
    picked: frozenset[int] = frozenset()  # rows that a model chose, even among the first labels


def read_answers(
    path: Path,
    source: Source,
    inputs: Inputs,
    fingerprints: np.ndarray | None = None,
    encoding: str | None = None,
) -> Answers:
    """Read a filled-in file of rows to label, and check it against the data's rows.

    `fingerprints` are those of `inputs`, if they are at hand. fewlabel wrote the file as UTF-8, so
    `encoding` is never that of the data.
    """
    sheet = (read_source(path, encoding) if encoding else read_utf8_source(path)).sheets[0]
    return answers_in(sheet, source, inputs, fingerprints)


def label_texts(sheet: Sheet, label: str) -> list[str]:
    """Return what was typed into the column of labels, with "" for a blank."""
    name = sheet.find(label) or sheet.find("label") or sheet.require(label, _CURE)
    return as_text(sheet.frame[name]).str.strip().tolist()


def answers_in(
    sheet: Sheet, source: Source, inputs: Inputs, fingerprints: np.ndarray | None = None
) -> Answers:
    """Do the work of `read_answers`, on rows that were read already."""
    if sheet.find(NEW_ROW):
        raise FewLabelError(
            f"{sheet.name} holds rows of another file than the run's. They can only be added "
            "as labels."
        )
    position = sheet.find(OWN_PREFIX + ROW) or sheet.require(ROW, _CURE)
    if set(sheet.columns) - {PICKED} == {ROW, FINGERPRINT, COLUMN, "label"}:
        present = row_fingerprints(inputs) if fingerprints is None else fingerprints
        return _by_fingerprint(sheet, inputs.schema.label, present)
    given, rows = label_texts(sheet, inputs.schema.label), _positions(sheet, position)
    problem = f"is past the data's {counted(len(inputs), 'row')}. {_ELSEWHERE}"
    sheet.refuse(rows >= len(inputs), position, problem)
    notes = list(sheet.notes)
    if sum(not name.startswith("Unnamed: ") for name in sheet.columns) == 2:
        notes.append(f"{sheet.name} has no input columns, so its row numbers were taken on trust.")
    else:
        _check_same(sheet, rows, source, inputs)
    labels: dict[int, str] = {}
    for line, (row, text) in enumerate(zip(rows.tolist(), given, strict=True)):
        if text and spelling_key(labels.get(row) or text) != spelling_key(text):
            problem = f"is there twice, as {quoted(labels[row])} and {quoted(text)}. Keep one."
            raise sheet.cell_error(line, position, problem)
        labels[row] = labels.get(row) or text
    return Answers(sheet.name, labels, notes)


_CURE = "Give the rows that audit or suggest gave you, with their labels filled in."
_ELSEWHERE = (
    "These answers belong to another file, or the rows have changed since. Give the data that "
    "they were drawn from, and change nothing in them but the labels."
)


def _positions(sheet: Sheet, name: str) -> np.ndarray:
    keys = [spelling_key(text) for text in as_text(sheet.frame[name])]
    is_bad = [not (key.isdecimal() and len(key) < 16) for key in keys]
    sheet.refuse(is_bad, name, "is no row number. Leave that column as it was.")
    return np.array([int(key) for key in keys])


def _by_fingerprint(sheet: Sheet, column: str, present: np.ndarray) -> Answers:
    """Such a label follows its row when the data is sorted or grows."""
    rows, given = _positions(sheet, ROW), as_text(sheet.frame["label"]).tolist()
    columns = as_text(sheet.frame[COLUMN]).tolist()
    is_picked = as_text(sheet.cells_or_blanks(PICKED)).str.lower().tolist()
    labels, picked, lost = {}, set(), 0
    for line, mark in enumerate(as_text(sheet.frame[FINGERPRINT])):
        if spelling_key(columns[line]) != spelling_key(column):
            continue
        if not re.fullmatch("x[0-9a-f]{16}", mark):
            raise sheet.cell_error(line, FINGERPRINT, "is no fingerprint. Leave it as it was.")
        if (row := row_with(mark, int(rows[line]), present)) is None:
            lost += 1
            continue
        labels[row] = given[line]
        if is_picked[line] == "true":
            picked.add(row)
    note = f"{sheet.name} keeps {counted(lost, 'label')} unused, since no row has those inputs."
    return Answers(sheet.name, labels, [note] if lost else [], True, frozenset(picked))


def row_with(mark: str, row: int, present: np.ndarray) -> int | None:
    """Return where the row with this `fingerprint_text` is now: at `row`, elsewhere, or None."""
    fingerprint = np.uint64(int(mark[1:], 16))
    if fingerprint in present[row : row + 1]:
        return row
    moved = np.flatnonzero(present == fingerprint)
    return int(moved[0]) if len(moved) else None


def fingerprint_text(fingerprint: int) -> str:
    """A row's fingerprint as it is stored. The "x" keeps it from being read as a number."""
    return f"x{fingerprint:016x}"


def _is_same_value(saved: Any, original: Any) -> bool:
    """A workbook's 62.3% comes back as 0.623 from pandas, Parquet or JSON Lines."""
    return is_same_cell(saved, original) or (
        isinstance(original, Formatted) and is_same_cell(saved, original.value)
    )


def _check_same(sheet: Sheet, rows: np.ndarray, source: Source, inputs: Inputs) -> None:
    """Dates are left out: a spreadsheet respells them, and a few rows cannot show how."""
    data = source.whole
    roles = {data.require(column.name, ""): column.role for column in inputs.schema.columns}
    if not any(map(sheet.find, roles)):
        raise FewLabelError(
            f"{sheet.name} has none of the data's columns {listed(roles)}, so it seems to belong "
            "to another file. Keep the columns that audit or suggest wrote."
        )
    ids = [name for name in data.columns if has_id_name(name) and name != data.find(ROW)]
    for name in dict.fromkeys([*roles, *ids]):
        if (saved := sheet.find(name)) is None or roles.get(name) == "date":
            continue
        cells = python_values(sheet.frame[saved])
        if roles.get(name) == "image":
            same = list(map(is_same_picture, cells, inputs.take(rows).images or []))
        else:
            same = list(map(_is_same_value, cells, python_values(cells_at(data.frame[name], rows))))
        if not all(same):
            problem = f"is not what row {rows[same.index(False)]} of the data holds. {_ELSEWHERE}"
            raise sheet.cell_error(same.index(False), saved, problem)
