"""Reads several labels a row from Python values, which are taken exactly."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.labels.forms import joined_labels
from fewlabel.data.labels.multilabel.forms import written_list
from fewlabel.data.labels.multilabel.table import Given, LabelSets, Rows, check_count, from_marks
from fewlabel.data.values.cells import (
    cell_text,
    object_cells,
    python_values,
)


def sets_from_python(y: Any, size: int, known: Collection[Any] = ()) -> LabelSets:
    """Parse `y` exactly: a list of labels or None for each row, or an indicator matrix."""
    if y is None and not known:
        raise FewLabelError(
            "FewLabelMultiLabelClassifier requires y to be passed, but the target y is None. "
            "Give a list of labels for each row, with None where it is not labeled."
        )
    rows, length, columns = rows_from_python([None] * size if y is None else y, list(known))
    if length != size:
        raise FewLabelError(
            f"X and y have inconsistent numbers of samples: {size:,} and {length:,}. "
            "Give a list of labels for each row, with None where it is not labeled."
        )
    names = dict.fromkeys(
        [*columns, *known, *(name for each in rows.values() for name in each.has)]
    )
    check_count(len(names))
    if len({isinstance(name, str) for name in names}) > 1:
        raise FewLabelError(
            f"The labels mix texts and numbers: {listed(names)}. Use one or the other."
        )
    index = {name: at for at, name in enumerate(names if columns else sorted(names))}
    table = LabelSets.of(rows, size, list(index), index.__getitem__)
    return replace(table, columns=[*map(cell_text, columns)]).checked("y", known)


def rows_from_python(y: Any, names: Sequence[Any]) -> tuple[Rows, int, list[Any]]:
    """The labeled rows of `y`, its length, and its labels if it is an indicator matrix.

    A matrix without names of its own has these `names`, or else numbers.
    """
    y = y.to_pandas() if hasattr(y, "to_pandas") else y.toarray() if sparse.issparse(y) else y
    is_named = isinstance(y, pd.DataFrame) and not isinstance(y.columns, pd.RangeIndex)
    values = object_cells(y).to_numpy() if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim not in (1, 2):
        raise FewLabelError("y must have a list of labels for each row, or be an indicator matrix.")
    given = python_values(object_cells(list(values)))
    _check_unjoined({cell for cell in given if isinstance(cell, str)}, names)
    cells = [_items(cell) for cell in given]
    widths = {len(cell) for cell in cells if cell is not None}
    is_marks = all(pd.isna(item) or item in (0, 1, -1) for cell in cells for item in cell or ())
    is_matrix = values.ndim == 2 and (is_named or values.dtype.kind in "biuf")
    if is_matrix and not is_marks:
        raise FewLabelError(
            "Unknown label type: an indicator matrix holds 1, 0, and NaN or -1 for unknown."
        )
    if not (is_matrix or (is_marks and len(widths) == 1 and min(widths) > 1)):
        rows = {
            row: Given(tuple(map(_label, cell)))
            for row, cell in enumerate(cells)
            if cell is not None
        }
        return rows, len(cells), []
    width = min(widths, default=0)
    columns = list(y.columns) if is_named else list(names) or list(range(width))
    if len(set(columns)) != width:
        raise FewLabelError(
            f"y has {counted(width, 'column')} for the labels {listed(columns)}. Give each one."
        )
    marks = pd.DataFrame([cell or [None] * width for cell in cells]).astype("Float64")
    return from_marks(marks.to_numpy(float, na_value=np.nan), columns), len(cells), columns


def as_label_lists(guesses: Any, names: Sequence[Any]) -> Any:
    """Guesses in either form of `y`, as one column with a cell for each row."""
    if isinstance(guesses, list | tuple):
        return object_cells(guesses)
    if getattr(guesses, "ndim", 1) != 2:
        return guesses
    rows, length, _ = rows_from_python(guesses, names)
    return object_cells([list(rows[row].has) if row in rows else None for row in range(length)])


def _check_unjoined(texts: set[str], names: Sequence[Any]) -> None:
    """A bare text is one label, so refuse those that hold several, as read from a CSV file."""
    joined = joined_labels([*texts, *map(cell_text, names)])
    several = {*joined, *(text for text in texts if written_list(text) is not None)}
    if unlisted := several - set(names):
        raise FewLabelError(
            f"y holds the text {quoted(min(unlisted))}, which looks like several labels. Give each "
            "row a list of its labels, or use fewlabel.fit(frame, task='multilabel'), which reads "
            "such texts."
        )


def _items(cell: Any) -> list[Any] | None:
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return None
    items = cell if pd.api.types.is_list_like(cell) and not isinstance(cell, dict) else [cell]
    if any(pd.api.types.is_list_like(item) for item in items):
        raise FewLabelError(
            f"Unknown label type: y holds {quoted(cell_text(cell))}, which is no list of labels."
        )
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _label(value: Any) -> str | int:
    if isinstance(value, str) or (isinstance(value, int | float) and float(value).is_integer()):
        return value if isinstance(value, str) else int(value)
    raise FewLabelError(
        f"Unknown label type: y holds {value!r}. A label is a text or a whole number."
    )
