"""Reads a file for an export's script, as `predict` reads it. `bundle.py` ships this module."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.data.dataset import Column, Inputs, Schema
from fewlabel.data.inputs import read_inputs
from fewlabel.data.io.images import open_image
from fewlabel.data.io.source import read_in_pieces
from fewlabel.data.values.dates import date_parts


def read(
    path: Path, schema: dict[str, Any], encoding: str | None
) -> Iterator[tuple[list[dict[str, Any]], list[str], list[str]]]:
    """Yield a file or folder in pieces, or raise a ValueError that says what is wrong with it.

    Each piece is its `parsed_rows`, their paths if they are the files of a folder, and the notes so
    far on what was skipped.
    """
    known = replace(Schema(**schema), columns=[Column(**column) for column in schema["columns"]])
    try:
        for source in read_in_pieces(path, encoding):
            paths = source.frame["path"].tolist() if path.is_dir() else []
            yield parsed_rows(read_inputs(source.sheets, known)), paths, source.notes
    except FewLabelError as error:
        raise ValueError(str(error)) from None


def parsed_rows(inputs: Inputs) -> list[dict[str, Any]]:
    """The rows in the form that the script's `Model.parsed` gives."""
    columns: dict[str, Any] = dict(inputs.texts)
    if inputs.array is not None:
        array = inputs.used_array()
        first, *others = [column.name for column in inputs.schema.columns] or ["vector"]
        columns = {first: array} | dict.fromkeys(others, array[:, :0])
    for column in inputs.schema.columns:
        if column.role == "image":
            columns[column.name] = [partial(open_image, image) for image in inputs.images or ()]
        elif inputs.table is not None and column.name in inputs.table:
            cells = inputs.table[column.name]
            if column.role == "category":
                columns[column.name] = cells.fillna("").tolist()
            else:
                values = date_parts(cells)["trend"] if column.role == "date" else cells.to_numpy()
                columns[column.name] = values[:, None]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
