"""CSV, TSV and plain text. Every cell is read as text, so that it comes back as it was."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import TEXT, as_text
from fewlabel.data.formats import formulas
from fewlabel.data.formats.grid import HEAD_ROWS, Row, has_usual_name, sheet_from_grid, usual_width
from fewlabel.data.limits import MAX_CELL_LENGTH
from fewlabel.data.sheet import Sheet
from fewlabel.data.wording import counted

_SEPARATORS = "\t;,|"  # A tie goes to the earlier, since commas also occur in numbers and names.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


def read(path: Path) -> Sheet:
    lines = _lines(path)
    earlier_limit = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
            separator, lines[0] = hint[1], "\n"
        else:
            separator = _find_separator(lines, "\t" if path.suffix.lower() == ".tsv" else ",")
        rows = _parse(lines, separator, path)
    finally:
        csv.field_size_limit(earlier_limit)
    sheet = sheet_from_grid(rows, path, _text_column, separator)
    sheet.frame.columns = _text_column(sheet.columns).tolist()
    return sheet


def read_txt(path: Path) -> Sheet:
    """A table if it starts with a header, and otherwise one text on each line."""
    lines = _lines(path)
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    texts = [lines[number - 1].rstrip("\r\n") for number in numbers]
    first_cells = re.split(f"[{_SEPARATORS}]", texts[0]) if texts else []
    if len(first_cells) > 1 and (has_usual_name(first_cells) or all("\t" in t for t in texts)):
        return read(path)
    frame = pd.DataFrame({"text": pd.Series(texts, dtype=TEXT)})
    return Sheet(frame, str(path), numbers, row_word="line", base=path.parent, named=False)


def write(sheet: Sheet, path: Path) -> list[str]:
    header = formulas.guard(pd.Series(sheet.columns, dtype=TEXT))
    columns = [formulas.guard(as_text(cells)) for _, cells in sheet.frame.items()]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(header[0])
        writer.writerows(zip(*(text.tolist() for text, _ in columns), strict=True))
    if guarded := sum(count for _, count in [header, *columns]):
        return [
            f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as "
            "a formula. fewlabel takes it off again when it reads the file."
        ]
    return []


def _lines(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return file.readlines()


def _text_column(cells: Sequence[str]) -> pd.Series:
    return formulas.unguard(pd.Series(cells, dtype=TEXT))


def _find_separator(lines: list[str], default: str) -> str:
    """The separator that splits the most rows into the same number of cells."""
    scores = {default: 0}
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            head = [row for row in islice(reader, HEAD_ROWS) if row]
        except csv.Error:
            continue
        width, count = usual_width(head)
        if head and len(head[0]) > 1 and has_usual_name(head[0]):
            return separator
        is_lone_column = bool(head) and has_usual_name(head[0])
        if width > 1 and not is_lone_column and count > max(scores.values()):
            scores[separator] = count
    return max(scores, key=scores.__getitem__)


def _parse(lines: list[str], separator: str, path: Path, **options: Any) -> list[Row]:
    # Spaces after separators are layout if the header has them too, and otherwise data.
    first = next((line for line in lines[:HEAD_ROWS] if separator in line), "")
    padded = first.count(separator) == first.count(separator + " ") > 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True, **options)
    rows: list[Row] = []
    try:
        for row in reader:
            rows.append(tuple(row))  # The garbage collector soon stops visiting tuples of text.
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"has a cell of more than {MAX_CELL_LENGTH:,} characters. Shorten it."
        elif separator == "\t" and not options:
            # Many programs write TSV with no quoting, so that a quote is just a character.
            return _parse(lines, separator, path, quoting=csv.QUOTE_NONE)
        else:
            problem = (
                "has a double quote that is not closed where its cell ends. Put the whole cell in "
                'double quotes, and write each quote inside it twice ("").'
            )
        raise FewLabelError(f"{path}, row {len(rows) + 1} {problem}") from None
    return rows
