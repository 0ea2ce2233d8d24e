"""Datasets and new rows from lists, arrays and DataFrames."""

import datetime
import os
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from fewlabel.core.errors import FewLabelError
from fewlabel.data.dataset import Column, Dataset, Inputs, Schema
from fewlabel.data.inputs import read_inputs
from fewlabel.data.io.images import unusual_range
from fewlabel.data.io.sheet import Sheet, check_names, column_name
from fewlabel.data.labels.classes import Listed, classes_from_python
from fewlabel.data.labels.groups import number_groups
from fewlabel.data.labels.guesses import guess_columns, guesses_from_python, with_guesses
from fewlabel.data.labels.multilabel.python import as_label_lists
from fewlabel.data.labels.parsing import Labels, labels_from_python
from fewlabel.data.schema.roles import are_image_names, is_image
from fewlabel.data.schema.selection import infer_schema
from fewlabel.data.schema.traces import without_traces
from fewlabel.data.summary import summarize
from fewlabel.data.values.cells import as_text, object_cells, python_values, spread, tidy

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_ACCEPTED = "Give a list of texts, text pairs or images, a DataFrame, or an array of numbers."


def dataset_from_python(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    classes: Any = None,
    positive: Any = None,
    guess_names: Sequence[str] = (),
    guesses: Any = None,
    read_labels: Callable[[Any, int, Listed], Labels] | None = None,
) -> Dataset:
    """Build the dataset of a fit from the arguments of `FewLabelClassifier` and its `fit`.

    `guess_names` are columns of X that hold guesses, and `guesses` are further ones, row by row.
    `read_labels` parses a `y` that has several labels a row.
    """
    X, classes = _unwrapped(X), classes_from_python(classes)
    rows = _read(X)
    size = len(rows) if isinstance(rows, Sheet) else rows.shape[0]
    labels = (read_labels or partial(labels_from_python, positive=positive))(y, size, classes)
    label = y.name if isinstance(getattr(y, "name", None), str) and y.name else "label"
    ignored: list[str] = []
    if read_labels and guesses is not None:
        guesses = as_label_lists(guesses, labels.classes.tolist())
    guessed = _guess_columns(rows, guess_names, guesses, size)
    if isinstance(rows, Sheet):
        reserved = [name for name in map(rows.find, guessed) if name]
        schema, ignored = _infer(X, rows, replace(labels, name=label), reserved)
        given = [name.strip() for name in rows.columns]
        inputs = _read_sheet(rows, replace(schema, label=label, given=given, guesses=reserved))
    else:
        inputs = Inputs(Schema("array", width=rows.shape[1], label=label), size, array=rows)
    if groups is not None:
        groups = number_groups([object_cells(list(groups))])
        if len(groups) != size:
            raise FewLabelError(
                f"groups has {len(groups):,} values for {size:,} rows. Give one for each row."
            )
    inputs = replace(inputs, schema=replace(inputs.schema, label_columns=labels.columns))
    inputs, traces = without_traces(inputs, labels.indices)
    notes = [*summarize(inputs, labels), *ignored, *traces, *labels.notes]
    dataset = with_guesses(labels.dataset(inputs, classes, notes), guessed, labels.rest)
    return replace(dataset, groups=groups)


def inputs_from_python(X: Any, schema: Schema) -> Inputs:
    """Read new rows from a list, array or DataFrame by the schema of a fit."""
    X = _unwrapped(X)
    if isinstance(X, list) and not X:
        raise FewLabelError("X has no rows. Give at least one.")
    rows = _read(X)
    if isinstance(rows, Sheet):
        return _read_sheet(rows, schema)
    if schema.kind == "array":
        _check_width(rows.shape[1], [schema.width])
        return Inputs(schema, rows.shape[0], array=rows)
    if schema.kind != "table":
        raise FewLabelError(
            f"The model was fitted on {schema.kind} input, but X holds rows of numbers. Give a "
            "list of texts, text pairs or images like those that it was fitted on, even for one."
        )
    dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return _read_sheet(_sheet(pd.DataFrame(dense), named=False), schema)


def _guess_columns(
    rows: Sheet | Matrix, names: Sequence[str], guesses: Any, size: int
) -> dict[str, Sheet]:
    """Each column of guesses, with the sheet that holds it."""
    columns = {}
    if names:
        if not (isinstance(rows, Sheet) and rows.named):
            raise FewLabelError(
                "guesses names columns, but X has no named columns. Give a DataFrame, or pass "
                "the guesses themselves: fit(X, y, guesses=...)."
            )
        columns = dict.fromkeys(guess_columns(rows, names, []), rows)
    if guesses is not None:
        sheet = guesses_from_python(guesses, size)
        columns |= dict.fromkeys(sheet.columns, sheet)
    return columns


def _read_sheet(sheet: Sheet, schema: Schema) -> Inputs:
    """Columns without names stand for the model's in order, with or without the ignored ones."""
    if not sheet.named and schema.kind != "array":
        used = [column.name for column in schema.columns]
        width = len(sheet.columns)
        _check_width(width, [len(used), len(schema.given)])
        names = used if width == len(used) else schema.given
        sheet = replace(sheet, frame=sheet.frame.set_axis(names, axis=1))
        for column in schema.columns:
            if column.role == "text" and is_image(_first(sheet.frame[column.name])):
                raise FewLabelError(
                    "The model was fitted on texts, but X holds images. Give texts."
                )
    return read_inputs([sheet], schema)


def _check_width(width: int, allowed: list[int]) -> None:
    if width not in allowed:
        raise FewLabelError(
            f"X has {width} features, but FewLabelClassifier is expecting {allowed[0]} features "
            "as input. Give rows like those that it was fitted on."
        )


def _unwrapped(X: Any) -> Any:
    """X as a DataFrame, a NumPy or sparse array, or a list."""
    if hasattr(X, "to_pandas"):  # polars, pyarrow, Hugging Face datasets
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    if isinstance(X, str | bytes | os.PathLike):
        raise FewLabelError(
            "X is a single text or path, but must hold rows. Put one row in a list. To use a "
            "file, read it with pandas first, or run the fewlabel command."
        )
    if isinstance(X, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return python_values(pd.Series(X))
    if hasattr(X, "__array__"):
        X = np.asarray(X)
        if X.dtype.names:
            return pd.DataFrame(X)
        return list(X) if X.ndim > 2 or (X.ndim == 1 and X.dtype.kind in "OUT") else X
    if isinstance(X, Sequence):
        return list(X)
    raise FewLabelError(f"X cannot be a {type(X).__name__}. {_ACCEPTED}")


def _read(X: Any) -> Sheet | Matrix:
    if isinstance(X, pd.DataFrame):
        named = list(X.columns) != list(range(X.shape[1]))
        if X.empty or (not named and all(dtype.kind in "iufbc" for dtype in X.dtypes)):
            return _checked_matrix(X)
        return _sheet(X, named)
    if isinstance(X, list) and X:
        return _read_list(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "OUT":
        X = X.astype(object)
        if any(isinstance(value, str | datetime.date) for value in X.flat):
            return _sheet(pd.DataFrame(X, dtype=object), named=False)
        X = np.where(pd.isna(X), np.nan, X)
    return _checked_matrix(X)


def _read_list(X: list[Any]) -> Sheet | Matrix:
    """The first row that is there says what all are."""
    cells = object_cells(X)
    first = _first(cells)
    if first is None or isinstance(first, str) or is_image(first):
        return _sheet(cells.to_frame(), named=False)
    if all(isinstance(row, Mapping) for row in X):
        return _sheet(pd.DataFrame(X, dtype=object), named=True)
    if np.isscalar(first):
        return _checked_matrix(X)
    if not isinstance(first, list | tuple) and not hasattr(first, "__array__"):
        raise FewLabelError(f"X cannot hold a {type(first).__name__} as a row. {_ACCEPTED}")
    if len(first) and isinstance(next(iter(first)), list):
        return _read_list([np.asarray(image) for image in X])
    if len({len(row) if isinstance(row, Sized) else -1 for row in X}) > 1:
        raise FewLabelError("The rows of X differ in length. Give each as many values.")
    is_numeric = not isinstance(first, list | tuple) and np.asarray(first).dtype.kind in "iufb"
    return _read(np.array(X, dtype=None if is_numeric else object))


def _first(cells: pd.Series) -> Any:
    return next(iter(python_values(cells.dropna().iloc[:1])), None)


def _sheet(frame: pd.DataFrame, named: bool) -> Sheet:
    names = [column_name(str(name), position) for position, name in enumerate(frame.columns)]
    check_names(names, "X")
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    return Sheet(frame, "X", range(len(frame)), named=named)


def _checked_matrix(X: Any) -> Matrix:
    from sklearn.utils.validation import check_array

    try:
        X = check_array(
            X.tocsr() if sparse.issparse(X) else X,
            accept_sparse="csr",
            dtype=(np.float64, np.float32),
            ensure_all_finite="allow-nan",
            input_name="X",
        )
    except (ValueError, OverflowError) as error:
        raise FewLabelError(str(error)) from None
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _infer(X: Any, sheet: Sheet, labels: Labels, reserved: list[str]) -> tuple[Schema, list[str]]:
    """A plain list says by its form what it holds. Anything else is inferred like a file."""
    firsts = [_first(cells) for _, cells in sheet.frame.items()]
    if isinstance(X, list) and not sheet.named:
        if len(firsts) == 1:
            return _list_schema(sheet.frame.iloc[:, 0]), []
        if len(firsts) == 2 and all(isinstance(first, str) for first in firsts):
            columns = [Column("text", "text"), Column("text_pair", "text")]
            return Schema("text-pair", columns, named=False), []
    cure = "To use columns as they are, pass them as a list of texts or an array of numbers."
    return infer_schema([sheet], labels, reserved, cure)


def _list_schema(cells: pd.Series) -> Schema:
    first = _first(cells)
    if first is None:
        raise FewLabelError(f"Every row of X is missing. {_ACCEPTED}")
    if isinstance(first, str) and not are_image_names(tidy(as_text(spread(cells.dropna())))):
        return Schema("text", [Column("text", "text")], named=False)
    arrays = [np.asarray(cell) for cell in cells if getattr(cell, "ndim", 0)]
    return Schema(
        "image", [Column("image", "image")], named=False, pixel_range=unusual_range(arrays)
    )
