"""A workbook's cells to and from Python values."""

import datetime
import math
import re
from decimal import Decimal
from typing import Any

from fewlabel.data.values.cells import cell_text

_EXCEL_DIGITS = 15
# Quoted, escaped, bracketed and padding characters of a number format do not scale the number.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
# xlsx writes what XML cannot hold as _xHHHH_. Other codes are left alone, since openpyxl has by
# then dropped the mark that tells a text such as "a_x0020_b" from an escape.
_ESCAPE = re.compile(r"_x((?i:00[01][0-9a-f]|005f|d[89a-f][0-9a-f]{2}|fff[ef]))_")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class Formatted(str):
    """A percentage or duration as the sheet shows it, and as a CSV export of it would hold it.

    It keeps the number behind it, so that formats with types get it back as it was.
    """

    value: float | datetime.timedelta
    number_format: str

    @classmethod
    def of(cls, text: str, value: float | datetime.timedelta, number_format: str) -> "Formatted":
        shown = cls(text)
        shown.value, shown.number_format = value, number_format
        return shown


def unformatted(value: Any) -> Any:
    """A percentage as its fraction, for JSON and Parquet. Any other value stays as it is."""
    if isinstance(value, Formatted):
        return str(value) if isinstance(value.value, datetime.timedelta) else value.value
    return value


def from_cell(cell: Any) -> Any:
    """The value of an openpyxl cell."""
    value = cell.value
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if type(value) in (int, float) and cell.has_style and "%" in _symbols(cell):
        percent = Decimal(f"{value:.{_EXCEL_DIGITS}g}").scaleb(2)
        return Formatted.of(f"{percent:f}%", value, cell.number_format)
    if isinstance(value, datetime.datetime) and value.year == 1900:
        from openpyxl.utils.datetime import to_excel

        if not re.search("[dy]", _symbols(cell).lower()):  # h:mm:ss, past 24 hours
            value = datetime.timedelta(milliseconds=round(to_excel(value) * 86_400_000))
    if isinstance(value, datetime.timedelta):
        return Formatted.of(_duration_text(value), value, cell.number_format)
    return value


def to_cell_value(value: Any) -> Any:
    """The value as a workbook can hold it."""
    if isinstance(value, Formatted):
        return value
    if isinstance(value, int):
        return value if abs(value) < 10**_EXCEL_DIGITS else str(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None):
        return value
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell_text(value)) or None


def _symbols(cell: Any) -> str:
    return _LITERALS.sub("", cell.number_format)


def _unescaped(text: str) -> str:
    halves = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins pairs


def _duration_text(duration: datetime.timedelta) -> str:
    hours, rest = divmod(abs(duration), datetime.timedelta(hours=1))
    sign = "-" if duration < datetime.timedelta(0) else ""
    return f"{sign}{hours}{str(rest).removeprefix('0')}"
