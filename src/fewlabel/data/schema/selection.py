"""Chooses the columns to learn from, and with them the kind of input."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.scratch import release
from fewlabel.core.wording import listed, quoted
from fewlabel.data.dataset import UNLABELED, Column, Kind, Role, Schema
from fewlabel.data.io.own_columns import own_outputs
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.labels.parsing import Labels
from fewlabel.data.schema.identifiers import is_identifier
from fewlabel.data.schema.label_copies import copies_label
from fewlabel.data.schema.roles import column_in_role, infer_column, is_vector
from fewlabel.data.schema.text_columns import are_parts_of_one_text, has_heading_name
from fewlabel.data.values import durations
from fewlabel.data.values.cells import (
    GAP_SPELLINGS,
    as_text,
    holds_text,
    python_values,
    spread,
)
from fewlabel.data.values.columns import finds_images
from fewlabel.data.values.dates import could_be_day_counts
from fewlabel.data.values.numeric import exact_numbers

_NO_FILES = "no such images on this disk; relative paths start from the data's own folder"
_SHORTEST_EMBEDDING = 16  # Beside other columns, shorter lists are boxes or coordinates.


def infer_schema(
    sheets: Sequence[Sheet],
    labels: Labels,
    reserved: Sequence[str],
    cure: str,
    stated: Mapping[str, Role] | None = None,
) -> tuple[Schema, list[str]]:
    """The schema of all usable columns but the `reserved` ones, and notes on the others.

    A column with a `stated` role is always used.
    """
    first, stated = sheets[0], stated or {}
    ignored: dict[str, list[str]] = defaultdict(list)
    own = own_outputs(first)
    columns = []
    for name in (name for name in first.columns if name not in reserved and name not in stated):
        release()
        column = _infer(sheets, name)
        if name in own:
            ignored["written by an earlier run"].append(name)
        elif column is None:
            ignored["empty"].append(name)
        elif reason := _reason_to_ignore(sheets, name, column, labels):
            ignored[reason].append(name)
        else:
            columns.append(column)

    # If no column is shared, the files name them apart, and matching finds them or says so.
    if shared := [c for c in columns if all(_can_supply(sheet, c) for sheet in sheets[1:])]:
        columns = _keep(columns, shared, ignored["missing from the unlabeled rows"])
    if images := [column for column in columns if column.role == "image"]:
        columns = _keep(columns, images[:1], ignored["the images are the input"])
    elif vectors := [column for column in columns if column.role == "vector"]:
        embeddings = [c for c in vectors if _length(first, c) >= _SHORTEST_EMBEDDING]
        others = [column for column in columns if column.role != "vector"]
        reason = "short lists" if others and not embeddings else "the vectors are the input"
        columns = _keep(columns, embeddings or others or vectors, ignored[reason])

    inferred = [column.name for column in columns if column.role == "number"]
    columns += [_named(sheets, name, role) for name, role in stated.items()]
    positions = {name.strip(): position for position, name in enumerate(first.columns)}
    columns.sort(key=lambda column: positions[column.name])
    reasons = [f"{listed(names)} ({reason})" for reason, names in ignored.items() if names]
    if not columns:
        why = f": it ignored {'; '.join(reasons)}" if reasons else ""
        raise FewLabelError(f"fewlabel found no column to learn from in {first.name}{why}. {cure}")
    notes = [f"Ignored {reason}." for reason in reasons]
    if unclear := [n for n in inferred if could_be_day_counts(spread(first.cells_or_blanks(n)))]:
        notes.append(
            f"Read {listed(unclear)} as numbers, though they could be a spreadsheet's dates. "
            "If they are, format them as dates, or pass --role COLUMN=date."
        )
    return _schema(columns, sheets, stated), notes


def schema_of_named(
    sheets: Sequence[Sheet], names: Sequence[str], stated: Mapping[str, Role]
) -> Schema:
    """The schema of just the columns that the user named."""
    return _schema([_named(sheets, name, stated.get(name)) for name in names], sheets, stated)


def _named(sheets: Sequence[Sheet], name: str, role: Role | None) -> Column:
    """A column that the user asked for, which is used even if it is empty."""
    return _infer(sheets, name, role) or Column(name.strip(), role or "number")


def _check_combination(roles: Sequence[Role], columns: Sequence[Column]) -> None:
    if roles.count("image") > 1:
        raise FewLabelError("Only one column of images can be used. Name just one with --input.")
    if "vector" in roles and set(roles) != {"vector"}:
        vector = columns[roles.index("vector")]
        raise FewLabelError(
            f"The vectors in column {quoted(vector.name)} cannot be combined with other columns. "
            "Name either them or the others with --input."
        )


def _schema(columns: list[Column], sheets: Sequence[Sheet], stated: Mapping[str, Role]) -> Schema:
    sheet = sheets[0]
    if any(column.role == "text" for column in columns):
        fixed = {name.strip() for name in stated}
        columns = [c if c.name in fixed else _heading_as_text(sheets, c) for c in columns]
    if len(columns) == 1 and columns[0].role == "category" and not stated:
        columns = [replace(columns[0], role="text")]
    roles = [column.role for column in columns]
    _check_combination(roles, columns)
    kind: Kind = "table"
    if "image" in roles:
        kind = "image"
    elif "vector" in roles:
        width = sum(_length(sheet, column) for column in columns)
        return Schema("array", columns, width)
    elif roles == ["text"]:
        kind = "text"
    elif roles == ["text", "text"]:
        holders = [s for s in sheets if all(s.find(column.name) for column in columns)]
        texts = (max(holders, key=len).cells_or_blanks(column.name) for column in columns)
        kind = "text" if are_parts_of_one_text(*texts) else "text-pair"
    return Schema(kind, columns, named=sheet.named, separator=sheet.separator)


def _heading_as_text(sheets: Sequence[Sheet], column: Column) -> Column:
    """Beside a text, a subject of a word or two is part of it. A title such as "Mr" is not."""
    if column.role != "category" or not has_heading_name(column.name):
        return column
    sheet, name = max(_holders(sheets, column.name), key=lambda holder: len(holder[0]))
    distinct = as_text(spread(sheet.frame[name])).str.strip().drop_duplicates()
    is_wordy = len(distinct) > 20 or distinct.str.contains(" ").mean() >= 0.25
    return replace(column, role="text") if is_wordy else column


def _can_supply(pool: Sheet, column: Column) -> bool:
    """Images, and the texts of a file without column names, are found under any name."""
    if column.role == "image" or (column.role == "text" and not pool.named):
        return True
    return pool.find(column.name) is not None


def _holders(sheets: Sequence[Sheet], name: str) -> list[tuple[Sheet, str]]:
    return [(sheet, found) for sheet in sheets if (found := sheet.find(name)) is not None]


def _infer(sheets: Sequence[Sheet], name: str, role: Role | None = None) -> Column | None:
    """The `role`, or that in the longest file with values, as the first file spells it."""
    holders = sorted(_holders(sheets, name), key=lambda holder: -len(holder[0]))
    infer = infer_column if role is None else partial(column_in_role, role=role)
    found = [(sheet, c) for sheet, own in holders if (c := infer(sheet, own)) is not None]
    if not found:
        return None
    column = found[0][1]
    if column.role in ("number", "date"):
        column = next((c for _, c in found if c.role in ("text", "category")), column)
    alike = [(sheet, c) for sheet, c in found if c.role == column.role]
    spelling = next((c.spelling for sheet, c in alike if sheet is sheets[0]), "")
    units = {c.unit for _, c in alike}
    unit = durations.BOTH if durations.BOTH in units else max(units)
    sizes = [c.largest for _, c in alike if c.unit == unit and c.largest is not None]
    return Column(name.strip(), column.role, unit, spelling, max(sizes, default=None))


def _keep(columns: list[Column], kept: list[Column], ignored: list[str]) -> list[Column]:
    names = {column.name for column in kept}
    ignored.extend(column.name for column in columns if column.name not in names)
    return kept


def _length(sheet: Sheet, column: Column) -> int:
    cells = spread(sheet.frame[sheet.require(column.name, "")], 20, filled=True)
    return next((len(v) for v in python_values(cells) if is_vector(v)), 0)


def _reason_to_ignore(sheets: Sequence[Sheet], name: str, column: Column, labels: Labels) -> str:
    holders = _holders(sheets, name)
    if name in sheets[0].index_columns and column.role != "text":
        return "the stored index"
    if column.role == "image":
        return "" if finds_images(sheets[0], name) else _NO_FILES
    if column.role == "vector":
        return ""
    pieces = [sheet.frame[found] for sheet, found in holders]
    if _is_nested(pieces[0]):
        return "lists or objects"
    longest = max(pieces, key=len)
    if column.role != "date" and is_identifier(name, longest, column.role == "number"):
        return "identifies rows"
    values = np.concatenate([_comparable(piece, column) for piece in pieces])
    filled = pd.notna(values)
    indices = np.full(len(values), UNLABELED)
    indices[: len(sheets[0])] = labels.indices[: len(sheets[0])]
    labeled = indices != UNLABELED
    # One or two unlabeled rows may lack a value by chance.
    if (~labeled).sum() > 2 and not filled[~labeled].any():
        return "filled only where the label is"
    # A gap can mean something, as in a column that holds only "x".
    if filled.all() and (values == values[0]).all():
        return "the same in every row"
    if copies_label(pieces[0], labels, column.role == "number", has_pool=not labeled.all()):
        return "a copy of the label"
    return ""


def _is_nested(cells: pd.Series) -> bool:
    if holds_text(cells) or cells.dtype.kind != "O":
        return False
    values = python_values(spread(cells, 20, filled=True))
    return bool(values) and all(isinstance(v, dict | list | tuple | np.ndarray) for v in values)


def _comparable(cells: pd.Series, column: Column) -> np.ndarray:
    """Values that are equal where the cells are, and missing where they are gaps."""
    if (values := exact_numbers(cells)) is None:
        codes, distinct = pd.factorize(as_text(cells).str.strip())
        gaps = GAP_SPELLINGS if column.role in ("number", "date") else {""}
        hashes = pd.util.hash_array(distinct.to_numpy(dtype=object), categorize=False)
        values = np.where(distinct.str.lower().isin(gaps), np.nan, hashes.astype(float))[codes]
    return values
