"""Numbers as people write them: decimal commas, thousands marks, units and words for a gap."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.data.dataset import Column
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values import durations
from fewlabel.data.values.cells import GAP_SPELLINGS, as_text, filled_text, matches, spread, tidy
from fewlabel.data.values.percentages import on_training_scale

_EXPONENT = r"(?:e[-+]?[0-9]+)?"
_BY_DECIMAL_MARK = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    for mark, thousands in ((".", ","), (",", "."))
}
_AMBIGUOUS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# A list, since any three letters would turn codes such as "SKU 120" into numbers.
_CURRENCY = (
    "(?:[a-z]{0,2}[$]|[€£¥₹₩₽₺₪₫฿₦₱]|usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|sek|nok|dkk|pln"
    "|czk|huf|ron|rub|uah|try|brl|mxn|ars|clp|cop|zar|ngn|kes|egp|aed|sar|ils|krw|hkd|sgd|twd|thb"
    "|idr|myr|php|vnd|pkr|kr|rs)"
)
_UNIT = re.compile(
    rf"[-+]?({_CURRENCY}) ?[-+]?[\d.,' ]+|[-+]?[\d.,' ]*\d ?([^\d\s.,][^\d\s]{{0,7}})"
)
# How accountants write a negative number and zero.
_ACCOUNTING = {
    rf"^({_CURRENCY}? ?)\( ?([^()]*[0-9][^()]*?) ?\)( ?{_CURRENCY}|%|)$": r"-\1\2\3",
    r"^([^-]*[0-9](?: ?[^-0-9.,]{1,3})?) ?-$": r"-\1",
    rf"^({_CURRENCY}) *-+$": r"\1 0",
    rf"^-+ *({_CURRENCY})$": r"0 \1",
}
_TYPED = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}


def typed_numbers(cells: pd.Series) -> np.ndarray | None:
    """The values, if the column holds numbers and not their spellings."""
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if cells.dtype.kind in "iufb" or (
        cells.dtype == object and pd.api.types.infer_dtype(cells) in _TYPED
    ):
        with suppress(OverflowError):  # Such an integer is then reported as any bad cell is.
            return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    return None


def plain_numbers(text: pd.Series) -> np.ndarray | None:
    """The values, if every cell is blank or a number as programs write it."""
    array = pa.array(text.array)
    try:
        values = pc.cast(pc.if_else(pc.equal(array, ""), None, array), pa.float64())
    except pa.ArrowInvalid:
        return None
    return values.to_numpy(zero_copy_only=False)


def exact_numbers(cells: pd.Series) -> np.ndarray | None:
    """The values, if the cells are typed or plain numbers, and so need no interpretation."""
    values = typed_numbers(cells)
    return plain_numbers(as_text(cells)) if values is None else values


def plain_mark(text: pd.Series) -> str | None:
    """The decimal mark of plain numbers.

    It is "." if some cell proves it, "" if all are whole, and None if every point could set off
    thousands.
    """
    has_point = text.str.contains(".", regex=False).to_numpy(bool)
    if not has_point.any():
        return ""
    return "." if (has_point & ~matches(text, _AMBIGUOUS)).any() else None


def find_unit(tidied: pd.Series) -> str:
    """The currency sign or unit that most of these cells carry, if they carry just one."""
    if unit := durations.find_unit(tidied):
        return unit
    found = [m[1] or m[2] for m in map(_UNIT.fullmatch, _signed(tidied).tolist()) if m]
    return found[0] if len(found) > len(tidied) / 2 and len(set(found)) == 1 else ""


def bare(tidied: pd.Series, unit: str) -> pd.Series:
    """The cells without their unit, and with true and false as 1 and 0."""
    text = _signed(tidied).mask(tidied == "true", "1").mask(tidied == "false", "0")
    if unit:
        text = text.str.replace(unit, "", n=1, regex=False).str.strip()
        text = text.str.replace(r"^([-+]) +", r"\1", regex=True)
    return text


def _signed(tidied: pd.Series) -> pd.Series:
    """With single spaces, plain marks, and the sign of a negative number in front."""
    text = tidied.str.replace("\N{MINUS SIGN}", "-").str.replace("  +", " ", regex=True)
    if matches(text, rf".*[-)] ?(?:{_CURRENCY}|%)?").any():
        for spelled, plain in _ACCOUNTING.items():
            text = text.str.replace(spelled, plain, regex=True)
    return text.str.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def look_like_numbers(text: pd.Series, unit: str) -> np.ndarray:
    """A mask of the cells that are numbers with either decimal mark, or durations in `unit`."""
    if unit in durations.UNITS:
        return durations.look_like_durations(text) | (text == "0").to_numpy(bool)
    return matches(text, "|".join([*_BY_DECIMAL_MARK.values(), "[-+]?inf(?:inity)?"]))


def best_reading(tidied: pd.Series) -> np.ndarray:
    """Values to judge a column by, with NaN for other cells. Nothing is refused as ambiguous."""
    text = bare(tidied, find_unit(tidied))
    mark = _shown_mark(text) or "."
    return _values(text.where(matches(text, _BY_DECIMAL_MARK[mark]), ""), mark)


def decimal_mark(text: pd.Series, sheet: Sheet, worded: Sequence[str] = ()) -> str:
    """The mark that the column shows, or else the file's other numbers. It is "" if neither does.

    A text such as "3,6" says nothing about numbers, so only columns that hold mostly numbers count.
    One row cannot show which those are, so `worded` names the columns that are known not to.
    """
    if mark := _shown_mark(text):
        return mark
    cells = sheet.first_cells.drop(worded, errors="ignore")
    is_number = pd.Series(look_like_numbers(cells, "") | cells.isin(GAP_SPELLINGS), cells.index)
    points, commas = _votes(cells[is_number.groupby(level=0).transform("mean").to_numpy() > 0.5])
    return "" if bool(points) == bool(commas) else "." if points else ","


def _shown_mark(text: pd.Series) -> str:
    points, commas = _votes(text)
    return "" if not (points or commas) else "." if points >= commas else ","


def _votes(text: pd.Series) -> tuple[int, int]:
    """How many cells are numbers only with a decimal point, and only with a decimal comma."""
    point, comma = (matches(text, pattern) for pattern in _BY_DECIMAL_MARK.values())
    return int((point & ~comma).sum()), int((comma & ~point).sum())


def read_numbers(sheet: Sheet, name: str, column: Column, worded: Sequence[str] = ()) -> np.ndarray:
    """A column as floats, with NaN for a gap. Wrong and ambiguous numbers are refused.

    `worded` are the sheet's columns of texts and categories.
    """
    cells = sheet.frame[name]
    values, has_sign = typed_numbers(cells), np.zeros(len(cells), bool)
    if values is None:
        text = as_text(cells)
        values = plain_numbers(text)
        mark = None if values is None else plain_mark(text)
        if values is None or mark is None or (mark and _file_mark(sheet, name, column) == ","):
            values, has_sign = _read_spelled(sheet, name, column, text, worded)
    problem = "is not a finite number. Correct it, or leave the cell blank."
    sheet.refuse(np.isinf(values), name, problem)
    if column.unit == "%" or has_sign.any():
        return on_training_scale(values, has_sign, sheet, name, column)
    return values


def _read_spelled(
    sheet: Sheet, name: str, column: Column, text: pd.Series, worded: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which of them had a percent sign."""
    cells = sheet.frame[name]
    # In a workbook or JSON, true numbers can stand among spelled ones.
    is_typed = np.zeros(len(cells), bool)
    if cells.dtype == object:
        is_typed = np.array([isinstance(cell, float) for cell in cells], bool)
    text = tidy(text)
    text = text.mask(text.isin(GAP_SPELLINGS) | is_typed, "")
    has_sign = text.str.contains("%", regex=False).to_numpy(bool) & (column.unit in ("", "%"))
    unit = column.unit or _currency(cells) or _currency(sheet.head.frame[name])
    text = bare(text, "%" if has_sign.any() else unit)
    is_duration = durations.look_like_durations(text) & (unit in durations.UNITS)
    problem = f"is ambiguous, since the column's other times are {unit}. Write it like them."
    sheet.refuse(is_duration & durations.ambiguous(text, unit), name, problem)
    times, text = text[is_duration], text.mask(is_duration, "")
    mark = _file_mark(sheet, name, column) or decimal_mark(text, sheet, worded)
    mark = mark or column.spelling or _assumed_mark(sheet, name, text)
    if (wrong := ~matches(text, _BY_DECIMAL_MARK[mark] + "|")).any():
        row = int(wrong.argmax())
        problem = "is not a number, though the column holds numbers"
        if matches(text.iloc[[row]], "|".join(_BY_DECIMAL_MARK.values()))[0]:
            problem = f"does not use the decimal mark {mark!r} of the other numbers"
        raise sheet.cell_error(row, name, f"{problem}. Correct it, or leave the cell blank.")
    values = _values(text, mark)
    values[is_typed] = cells[is_typed].tolist()
    if len(times):
        values[is_duration] = durations.seconds(times, unit)
    return values, has_sign


def _values(text: pd.Series, mark: str) -> np.ndarray:
    text = text.str.replace("[, ']" if mark == "." else "[. ']", "", regex=True)
    text = text.str.replace(",", ".").mask(text == "", "nan")
    return np.asarray(pc.cast(pa.array(text.array), pa.float64())).copy()


def _currency(cells: pd.Series) -> str:
    """A spreadsheet adds its sign as mere formatting. Another unit could change the scale."""
    found = find_unit(spread(filled_text(cells)))
    return found if re.fullmatch(_CURRENCY, found) else ""


def _file_mark(sheet: Sheet, name: str, column: Column) -> str:
    def shown(cells: pd.Series) -> str:
        return _shown_mark(bare(tidy(as_text(cells)), column.unit or _currency(cells)))

    return sheet.shown_in_file(name, shown)


def _assumed_mark(sheet: Sheet, name: str, text: pd.Series) -> str:
    """Spreadsheets separate cells by commas only where the decimal mark is a point."""
    mark = "," if sheet.separator == ";" else "."
    doubtful = matches(text, _AMBIGUOUS) & ~text.str.contains(mark, regex=False).to_numpy(bool)
    problem = (
        "is ambiguous: its mark could set off decimals or thousands. Remove thousands marks, "
        "or write decimals with another number of digits, such as 1.2340."
    )
    sheet.refuse(doubtful & (sheet.separator != ","), name, problem)
    return mark
