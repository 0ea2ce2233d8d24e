"""Tells columns that only identify rows from those that describe them.

In a file sorted by class, an id predicts the label perfectly and is useless on new rows.
"""

import re

import numpy as np
import pandas as pd

from fewlabel.data.values.cells import as_text, matches, spread, tidy
from fewlabel.data.values.numeric import exact_numbers, typed_numbers

# These are matched against a name's words, in lower case and joined by spaces.
_ALWAYS_ID = re.compile(r"id|uuid|guid|unnamed 0( \d+)?|(index )?level \d|row ?(id|no|num|number)")
_ID_IF_VARIED = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier|file ?name|file ?path)|id .*|#|index|idx|row|file|path"
)
_ID_IF_DISTINCT = re.compile(
    r"(.* )?(no|nr|num|number|key|pk|ref|reference|serial|code|#)|ticket|record|unnamed \d+"
    r"|(user|customer|order|item|doc|record|ticket|patient|sample|product|account|case|obj)id"
)
_FILE_TYPES = "txt|pdf|docx?|html?|json|xml|csv|eml|md|wav|mp3|mp4|flac|npy|dcm|png|jpe?g"
_TOKEN = (
    r"[-\w#:./]*[0-9][-\w#:./]*"  # T-00123, a hash, a UUID
    rf"|[^@\s]+@[^@\s]+\.\w+|(?:[a-z0-9]+://|www\.)\S+|.{{1,200}}\.(?:{_FILE_TYPES})"
)
_UUID = r"\{?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?"


def has_id_name(name: str) -> bool:
    """Whether a column's name alone, such as `id` or `file_name`, suggests an identifier."""
    words = name_words(name)
    return bool(_ALWAYS_ID.fullmatch(words) or _ID_IF_VARIED.fullmatch(words))


def is_identifier(name: str, cells: pd.Series, is_number: bool) -> bool:
    """Whether a column only identifies rows, by its name and its cells.

    Pass the cells of one file, since a second file may restart the numbering.
    """
    values = exact_numbers(cells) if is_number else typed_numbers(cells)
    if values is None:
        text = tidy(as_text(spread(cells, 5000)))
        text = text[text != ""]
        if text.empty:
            return False
        distinct = text.nunique() / len(text)
        if is_number:  # spelled with marks or units, as measurements are
            return has_id_name(name) and _name_says_id(name, distinct)
        spaces = text.str.count(" ").mean()
        if spaces >= 3 or (spaces >= 0.5 and matches(text, r"[^0-9.]*").mean() > 0.5):
            return False  # Words are a text, even in a column named "ticket".
        return (
            _name_says_id(name, distinct)
            or matches(text, _UUID).mean() >= 0.9
            or (len(text) >= 4 and distinct >= 0.9 and matches(text, _TOKEN).mean() >= 0.9)
        )
    values = values[np.isfinite(values)]
    if len(values) == 0 or (values != values.round()).any():
        return _ALWAYS_ID.fullmatch(name_words(name)) is not None
    distinct = len(np.unique(values))
    # Floats cannot tell very long numbers apart.
    share = 1.0 if values.min() > 2**53 else distinct / len(values)
    return _name_says_id(name, share) or _counts_rows(values, distinct)


def name_words(name: str) -> str:
    """A column's name as lower-case words: `orderId` and `order_id` give "order id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _name_says_id(name: str, distinct_share: float) -> bool:
    """A `store_id` with a few values is a category, and `floor_number` is a measurement."""
    words = name_words(name)
    return bool(
        _ALWAYS_ID.fullmatch(words)
        or (_ID_IF_VARIED.fullmatch(words) and distinct_share >= 0.5)
        or (_ID_IF_DISTINCT.fullmatch(words) and distinct_share >= 0.95)
    )


def _counts_rows(values: np.ndarray, distinct: int) -> bool:
    size = len(values)
    if size < 6 or distinct < 6:
        return False
    steps = np.diff(values)
    span = values.max() - values.min() + 1
    if distinct == size == span or (steps == steps[0]).all():
        return True
    if size < 10:
        return False
    is_sorted = (steps > 0).all() or (steps < 0).all()
    restarts = (steps == 1).mean() >= 0.8 and distinct >= max(10, size / 3)
    # Measurements in so narrow a range would repeat, however they were distributed.
    expected_repeats = size - span * -np.expm1(-size / span)
    never_repeats = expected_repeats >= 8 and size - distinct <= expected_repeats / 10
    return bool(
        (is_sorted and span <= 100 * size) or restarts or (never_repeats and span <= 50 * size)
    )
