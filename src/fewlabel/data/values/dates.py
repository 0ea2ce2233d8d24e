"""Dates as people write them. Times with a zone become UTC."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.dataset import DATE_PARTS, Column
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.schema.identifiers import name_words
from fewlabel.data.values.cells import GAP_SPELLINGS, as_text, matches, tidy
from fewlabel.data.values.numeric import exact_numbers

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?"
_TIME = r"(?:(?:t|,? )[0-9]{1,2}:[0-9:.]+ ?(?:[ap]m)? ?(?:z|utc|gmt|[-+][0-9:]{2,5})?)?"
_YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
# With points, a short form such as 1.2.10 is more likely a version.
_YEAR_LAST = (
    r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}"
    r"|[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
)
_NAMED_MONTH = (
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[- ]{_MONTH}[- ]|{_MONTH} {_DAY},? )(?:[0-9]{{2}}){{1,2}}"
)
_PARTS = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]+)"

_DAY_FIRST, _MONTH_FIRST = "day-first", "month-first"
_DAY_COUNTS = 29_221, 51_136  # the years 1980 to 2039
_DATE_NAME = re.compile(r"\b(date|datum|fecha|day|timestamp|created|updated)\b| (at|on)$")
_TYPE = "datetime64[us]"
_AMBIGUOUS = (
    "is ambiguous: no date in the file shows whether the day or the month comes first. "
    "Write the dates as year-month-day, such as 2024-01-31."
)
_NO_DATE = (
    "is not a date like the others in its column. Write it like 2024-01-31, or leave the "
    "cell blank."
)


def look_like_dates(tidied: pd.Series) -> np.ndarray:
    """A mask of the cells that are written like a date, whether or not it exists."""
    return matches(tidied, f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}){_TIME}")


def are_dates(tidied: pd.Series) -> bool:
    """Whether nearly all of these cells are dates that exist, in one order or the other."""
    if look_like_dates(tidied).mean() < 0.9:
        return False
    sample = tidied.iloc[:100]
    return any(_parse(sample, order).notna().mean() >= 0.9 for order in (_DAY_FIRST, _MONTH_FIRST))


def could_be_day_counts(cells: pd.Series) -> bool:
    """Whether these numbers could be a spreadsheet's dates, with their formatting lost."""
    values = exact_numbers(cells)
    if values is None or not np.isfinite(values).any():
        return False
    return bool(_DAY_COUNTS[0] <= np.nanmin(values) and np.nanmax(values) <= _DAY_COUNTS[1])


def has_date_name(name: str) -> bool:
    """Whether a column is named like a date, as `order date` and `created_at` are."""
    return _DATE_NAME.search(name_words(name)) is not None


def date_order(tidied: pd.Series, sheet: Sheet) -> str:
    """The order that the column shows, or else the rest of its file. It is "" if neither does."""
    return _shown_order(tidied) or _shown_order(sheet.first_cells)


def read_dates(sheet: Sheet, name: str, column: Column) -> np.ndarray:
    """A column as datetime64, with NaT for a gap. Wrong and ambiguous dates are refused."""
    cells = sheet.frame[name]
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        return _to_utc(cells).to_numpy()
    text = tidy(as_text(cells))
    text = text.mask(text.isin(GAP_SPELLINGS), "")
    first, second = _leading_numbers(text)
    order = ""
    if first.any():
        order = sheet.shown_in_file(name, lambda piece: _shown_order(tidy(as_text(piece))))
        order = order or date_order(text, sheet) or column.spelling
        if not order:
            sheet.refuse(first != second, name, _AMBIGUOUS)
    dates = _parse(text, order)
    sheet.refuse(dates.isna() & (text != ""), name, _NO_DATE)
    return dates.to_numpy()


def _leading_numbers(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The day and the month, in unknown order, of dates that end in a year. Others give 0."""
    ends_in_year = matches(text, f"(?:{_YEAR_LAST}){_TIME}")
    if not ends_in_year.any():
        return np.zeros(len(text), int), np.zeros(len(text), int)
    text = text.where(ends_in_year, "0/0/0")
    first, second = (
        text.str.replace(_PARTS + ".*", group, regex=True).astype("int64[pyarrow]").to_numpy(int)
        for group in (r"\1", r"\2")
    )
    return first, second


def _shown_order(text: pd.Series) -> str:
    first, second = _leading_numbers(text)
    days_first, days_second = (first > 12).sum(), (second > 12).sum()
    if days_first or days_second:
        return _DAY_FIRST if days_first >= days_second else _MONTH_FIRST
    # Nobody writes the month first with points.
    return _DAY_FIRST if ((first > 0) & matches(text, r"[0-9]+\..*")).any() else ""


def _parse(tidied: pd.Series, order: str) -> pd.Series:
    """Parse what can be, with NaT for the rest."""
    is_date = look_like_dates(tidied)
    reordered = r"\3-\1-\2" if order == _MONTH_FIRST else r"\3-\2-\1"
    text = tidied.str.replace(_PARTS, reordered, regex=True)
    text = text.str.replace(r"^(69|[7-9][0-9])(-[0-9])", r"19\1\2", regex=True)
    text = text.str.replace(r"^([0-9]{2}-[0-9])", r"20\1", regex=True)
    text = text.str.upper().where(is_date, "")
    dates = _to_utc(text, format="ISO8601", errors="coerce")
    # The general parser is slow, and would swap a 13th month for the day.
    is_day = ~matches(text, r"[0-9]{4}[-/.](?:1[3-9]|[2-9][0-9])[-/.].*")
    if (rest := dates.isna().to_numpy() & is_date & is_day).any():
        dates[rest] = _to_utc(text[rest], format="mixed", errors="coerce")
    # A spreadsheet's count of days, a Unix time, and the milliseconds that pandas writes to JSON.
    for pattern, unit, origin in (
        (r"[1-7][0-9]{4}(?:\.[0-9]+)?", "D", "1899-12-30"),
        (r"1[0-9]{9}(?:\.[0-9]+)?", "s", "unix"),
        (r"[0-9]{12,13}(?:\.0)?", "ms", "unix"),
    ):
        if (is_count := matches(tidied, pattern)).any():
            counts = tidied[is_count].astype(float)
            dates[is_count] = _to_utc(counts, unit=unit, origin=origin)
    return dates


def _to_utc(cells: pd.Series, **options: Any) -> pd.Series:
    return pd.to_datetime(cells, utc=True, **options).dt.tz_localize(None).astype(_TYPE)


def date_parts(dates: pd.Series) -> dict[str, np.ndarray]:
    """The numbers that a model can use of dates, by the names in DATE_PARTS. A gap is NaN."""
    seconds = (dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    parts = seconds, dates.dt.month, dates.dt.day_of_week + 1, dates.dt.hour
    return {name: np.asarray(part, float) for name, part in zip(DATE_PARTS, parts, strict=True)}
