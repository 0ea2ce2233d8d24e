"""Reads rows by a schema. Training rows and new rows take this same path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.scratch import release, spans, stacked
from fewlabel.core.wording import counted, quoted
from fewlabel.data.dataset import Column, ImageSource, Inputs, Schema
from fewlabel.data.io.images import rescaled
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.schema.matching import match_columns
from fewlabel.data.values.columns import (
    finds_images,
    read_categories,
    read_images,
    read_texts,
    read_vectors,
)
from fewlabel.data.values.dates import read_dates
from fewlabel.data.values.numeric import read_numbers

Match = tuple[Sheet, str, Column]

_ROWS_AT_ONCE = 10_000


def read_inputs(sheets: Sequence[Sheet], schema: Schema) -> Inputs:
    """Read the schema's columns from each sheet in its role, and join the sheets' rows."""
    size = sum(map(len, sheets))
    if schema.kind == "array":
        return Inputs(schema, size, array=_joined([_read_array(s, schema) for s in sheets]))
    texts, table, images = {}, {}, None
    by_sheet = [_matches(sheet, schema) for sheet in sheets]
    columns = [(column, pieces) for column, *pieces in zip(schema.columns, *by_sheet, strict=True)]
    numeric = [pieces for column, pieces in columns if column.role == "number"]
    worded = [name for each in by_sheet for _, name, c in each if c.role in ("text", "category")]
    # All numbers go into one array, so that a large one lies on the disk.
    numbers = iter(
        stacked(_table_column(each, worded)[None] for each in numeric) if numeric else ()
    )
    for column, pieces in columns:
        if column.role == "text":
            texts[column.name] = [t for sheet, name, _ in pieces for t in read_texts(sheet, name)]
        elif column.role == "image":
            images = [image for sheet, name, _ in pieces for image in _images(sheet, name, schema)]
        else:
            values = next(numbers) if column.role == "number" else _table_column(pieces, worded)
            table[column.name] = pd.Series(values, dtype=values.dtype, copy=False)
    return Inputs(schema, size, texts, images, pd.DataFrame(table, copy=False) if table else None)


def _table_column(pieces: list[Match], worded: list[str]) -> np.ndarray:
    release()
    if (role := pieces[0][2].role) == "category":
        return np.concatenate([read_categories(sheet, name) for sheet, name, _ in pieces])
    if role == "date":
        return np.concatenate([read_dates(*piece) for piece in pieces])
    return np.concatenate([read_numbers(*piece, worded) for piece in pieces])


def _matches(sheet: Sheet, schema: Schema) -> list[Match]:
    # The training file's spelling says nothing about a file from another program.
    is_alike = sheet.separator == schema.separator
    return [
        (sheet, name, column if is_alike else replace(column, spelling=""))
        for name, column in match_columns(sheet.head, schema)
    ]


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    if len(pieces) == 1:
        return pieces[0]
    kind = np.result_type(*pieces)
    return stacked(p[span].astype(kind) for p in pieces for span in spans(len(p), _ROWS_AT_ONCE))


def _read_array(sheet: Sheet, schema: Schema) -> np.ndarray:
    blocks = [
        read_vectors(sheet, name)
        if column.role == "vector"
        else read_numbers(sheet, name, column)[:, None]
        for _, name, column in _matches(sheet, schema)
    ]
    width = sum(block.shape[1] for block in blocks)
    if blocks and width == 0 and sheet.file:  # a piece whose vectors are all null
        return np.full((len(sheet), schema.width), np.nan)
    if width != schema.width:
        raise FewLabelError(
            f"{sheet.name} has {counted(width, 'number')} in a row, but the model takes "
            f"{schema.width:,}. Give rows like those that it was fitted on."
        )
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _images(sheet: Sheet, name: str, schema: Schema) -> list[ImageSource]:
    images = read_images(sheet, name)
    if not finds_images(sheet.head, name):
        raise FewLabelError(
            f"None of the images in column {quoted(name)} of {sheet.name} is on this disk. Give "
            f"paths that are absolute or start from {sheet.base.absolute()}. URLs are not fetched."
        )
    if not schema.pixel_range:
        return images
    return [
        rescaled(image, *schema.pixel_range) if isinstance(image, np.ndarray) else image
        for image in images
    ]
