"""Cells of any type as Python values, as text, and in a form that ignores spelling."""

import datetime
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.core.scratch import release

TEXT = pd.StringDtype("pyarrow")

# How a missing number or date is written. In other columns these are ordinary text.
GAP_SPELLINGS = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "na", "n/a", "n.a.", "<na>", "nan"}
    | {"nat", "null", "none", "nil", "missing", "unknown", "\\n", "#n/a", "#div/0!", "#value!"}
    | {"#ref!", "#name?", "#num!", "#null!"}
)

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def python_values(cells: pd.Series) -> list[Any]:
    """The cells as Python objects, with None for a gap."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        return pa.array(cells.array).to_pylist()
    values = cells.to_numpy(dtype=object, copy=True)
    values[cells.isna().to_numpy()] = None
    return values.tolist()


def object_cells(values: Sequence[Any]) -> pd.Series:
    """A column that holds these very objects, where pandas would convert or unpack them."""
    return pd.Series(np.fromiter(values, dtype=object, count=len(values)), dtype=object)


def holds_text(cells: pd.Series) -> bool:
    """Whether the column has a string dtype, so that every cell is text or missing."""
    return cells.dtype != object and pd.api.types.is_string_dtype(cells.dtype)


def as_text(cells: pd.Series) -> pd.Series:
    """The cells as a CSV file would hold them, with "" for a gap."""
    if holds_text(cells):
        return cells.astype(TEXT).fillna("")
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind in "iu":
        return pd.Series(pd.array(pa.array(cells.array).cast(pa.large_string()), TEXT)).fillna("")
    texts = ["" if value is None else cell_text(value) for value in python_values(cells)]
    return pd.Series(texts, dtype=TEXT)


def cell_text(value: Any) -> str:
    """A value as a CSV file would hold it, or "" for a gap."""
    if isinstance(value, str):
        # Half an emoji, as a cut JSON string leaves, cannot be encoded.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and np.isnan(value):
        return ""
    if value is None or isinstance(value, bytes):
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, dict) and "bytes" in value:
        return cell_text(value.get("path"))
    if isinstance(value, set | frozenset):
        return cell_text(sorted(value, key=cell_text))
    if isinstance(value, dict | list | tuple):
        return cell_text(json.dumps(value, ensure_ascii=False, default=cell_text))
    return str(value)


def tidy(text: pd.Series) -> pd.Series:
    """Trimmed and in lower case, with full-width digits and no-break spaces made plain."""
    return text.str.normalize("NFKC").str.strip().str.lower()


def filled_text(cells: pd.Series) -> pd.Series:
    """The cells as tidied text, without those that spell a missing number or date."""
    text = tidy(as_text(cells))
    return text[~text.isin(GAP_SPELLINGS)]


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match in whole. Arrow's RE2 takes linear time, and its \\w is ASCII."""
    found = pc.match_substring_regex(pa.array(text.array), f"^(?:{pattern})$")
    return found.to_numpy(zero_copy_only=False)


def spelling_key(text: str) -> str:
    """A form of the text that ignores its spelling.

    It is equal for `Spam`, `spam ` and `spam.`, and for `1` and `1.0`, but not for `a` and `A`.
    """
    key = " ".join(unicodedata.normalize("NFKC", text).split())
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return whole[1]
    key = key.removesuffix(".") or key
    return key if len(key) == 1 else key.casefold()


def map_distinct(text: pd.Series, function: Callable[[str], Any]) -> np.ndarray:
    """Apply `function` to every cell, calling it once for each distinct value."""
    codes, distinct = pd.factorize(text)
    return object_cells([function(value) for value in distinct.tolist()]).to_numpy()[codes]


def spread(cells: pd.Series, size: int = 1000, filled: bool = False) -> pd.Series:
    """A sample from all over the column, since files are often sorted. `filled` skips gaps."""
    rows = np.flatnonzero(cells.notna()) if filled else np.arange(len(cells))
    if len(rows) > size:
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), size, False))]
    return cells_at(cells, rows)


def cells_at(cells: pd.Series, rows: np.ndarray) -> pd.Series:
    """The cells at these positions. With iloc, Arrow would first copy a long column whole."""
    if not isinstance(cells.dtype, pd.ArrowDtype) or len(chunks := chunks_of(cells)) == 1:
        return cells.iloc[rows].reset_index(drop=True)
    order, starts = np.argsort(rows), np.cumsum([0, *map(len, chunks)])
    parts = np.split(rows[order], rows[order].searchsorted(starts[1:-1]))
    taken = []
    for chunk, part, start in zip(chunks, parts, starts, strict=False):
        taken.append(chunk.take(part - start))
        release()
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(taken).take(order.argsort())))


def chunks_of(cells: pd.Series) -> list[pa.Array]:
    """The Arrow arrays in which a column is stored."""
    column = pa.array(cells.array)
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]
