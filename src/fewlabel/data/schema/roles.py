"""Decides from its cells what a column holds."""

import os
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from fewlabel.data.dataset import Column, Role
from fewlabel.data.io.images import IMAGE_SUFFIXES
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values import dates, numeric
from fewlabel.data.values.cells import (
    as_text,
    filled_text,
    holds_text,
    matches,
    python_values,
    spread,
)

_IMAGE_NAME = rf".*\.(?:{'|'.join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES))})"
_WITHOUT_SPACES = "[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]"  # Thai, Japanese and Chinese


def infer_column(sheet: Sheet, name: str) -> Column | None:
    """The column's role and spelling, or None if it is empty."""
    cells, title = sheet.frame[name], name.strip()
    cells = cells[cells != ""] if holds_text(cells) else cells
    sample = spread(cells, filled=True)
    if sample.empty:
        return None
    if sample.dtype.kind == "M" or (
        dates.has_date_name(name) and dates.could_be_day_counts(sample)
    ):
        return Column(title, "date")
    if (numbers := numeric.typed_numbers(sample)) is not None:
        return Column(title, "number", largest=_largest(numbers))
    if not holds_text(sample):
        values = python_values(sample.iloc[:100])
        if np.mean([is_image(value) for value in values]) > 0.5:
            return Column(title, "image")
        if all(map(is_vector, values)) and len({len(value) for value in values}) == 1:
            return Column(title, "vector")
    text = as_text(sample)
    numbers = numeric.plain_numbers(text)
    if numbers is not None and (mark := numeric.plain_mark(text)) is not None:
        return Column(title, "number", spelling=mark, largest=_largest(numbers))
    text = filled_text(text)
    return None if text.empty else _infer_from_text(sheet, title, text)


def column_in_role(sheet: Sheet, name: str, role: Role) -> Column | None:
    """The column with a role that the user stated, and its spelling. None if it is empty."""
    column = infer_column(sheet, name)
    if column is None or column.role == role:
        return column
    text = filled_text(spread(sheet.frame[name], filled=True))
    if role == "number":
        return _number_column(sheet, column.name, text)
    order = dates.date_order(text, sheet) if role == "date" else ""
    return Column(column.name, role, spelling=order)


def is_image(value: Any) -> bool:
    """Whether a Python value is an image, or the bytes or Path of one."""
    if isinstance(value, dict):
        return "bytes" in value or set(value) == {"path"}
    return isinstance(value, bytes | bytearray | os.PathLike | Image.Image) or (
        getattr(value, "ndim", 0) in (2, 3)
    )


def is_vector(value: Any) -> bool:
    """Whether a Python value is a flat list or array of numbers."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.size > 0 and value.dtype.kind in "iufb"
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(item is None or isinstance(item, int | float | np.number) for item in value)
    )


def are_image_names(tidied: pd.Series) -> bool:
    """Whether nearly all of these cells end in the extension of an image file."""
    return matches(tidied, _IMAGE_NAME).mean() >= 0.9


def _infer_from_text(sheet: Sheet, name: str, text: pd.Series) -> Column:
    unit = numeric.find_unit(text)
    bare = numeric.bare(text, unit)
    is_number = numeric.look_like_numbers(bare, unit)
    # A few words among many different numbers are typing errors, and get a message. Among a
    # few numbers, as in 2, 3, "5 or more", they are categories.
    if is_number.all() or (is_number.mean() >= 0.9 and bare[is_number].nunique() > 10):
        return _number_column(sheet, name, text)
    if dates.are_dates(text):
        return Column(name, "date", spelling=dates.date_order(text, sheet))
    if are_image_names(text):
        return Column(name, "image")
    return Column(name, "text" if _is_free_text(text) else "category")


def _number_column(sheet: Sheet, name: str, text: pd.Series) -> Column:
    unit = numeric.find_unit(text)
    mark = numeric.decimal_mark(numeric.bare(text, unit), sheet)
    return Column(name, "number", unit, mark, _largest(numeric.best_reading(text)))


def _largest(values: np.ndarray) -> float:
    """Rounded up to a power of two, since a model stores it and may hold no row's value."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return float(2 ** min(np.ceil(np.log2(largest)), 1023)) if largest else 0.0


def _is_free_text(text: pd.Series) -> bool:
    words = 1 + text.str.count(r"\s+") + text.str.count(_WITHOUT_SPACES) / 2
    distinct, occurs_once = text.nunique(), ~text.duplicated(keep=False)
    is_varied = distinct > len(text) / 2 or distinct > 100
    if words.mean() >= 7 or (is_varied and (words.mean() >= 3 or text.str.len().mean() >= 40)):
        return True
    # Stock phrases such as "Hello" can outnumber the sentences among them.
    return bool((occurs_once & (words >= 5)).sum() >= max(5, len(text) / 10))
