"""CSV and TSV. Every cell is read as text, so that it comes back as it was."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data.io.formats import formulas
from fewlabel.data.io.formats.grid import (
    HEAD_ROWS,
    Row,
    has_usual_name,
    sheets_from_grid,
    usual_width,
)
from fewlabel.data.io.formats.lines import TextFile
from fewlabel.data.io.formats.quoting import quotes_are_text
from fewlabel.data.io.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from fewlabel.data.io.sheet import Sheet, check_width
from fewlabel.data.values.cells import TEXT, as_text

SEPARATORS = "\t;,|"  # A tie goes to the earlier, since commas also occur in numbers and names.
_HEAD_LENGTH = 2_000_000  # characters, by which the separator is found
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


def read(file: TextFile) -> Iterator[Sheet]:
    """Read a delimited file in pieces, after finding its separator and its use of quotes."""
    path, head = file.path, _first_lines(file)
    # It is the process's, and stays raised: files are read bit by bit, between other work.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if hint := _EXCEL_HINT.fullmatch("".join(head[:1])):
        separator, head = hint[1], head[1:]
    else:
        separator = _find_separator(head, "\t" if file.suffix == ".tsv" else ",")
    # Spaces after separators are layout if the header has them too, and otherwise data.
    first = next((line for line in head[:HEAD_ROWS] if separator in line), "")
    padded = first.count(separator) == first.count(separator + " ") > 0

    def lines() -> Iterator[str]:
        return chain(["\n"], islice(file.lines(), 1, None)) if hint else file.lines()

    def parsed(text: Iterable[str], **options: Any) -> Iterator[list[str]]:
        options = {"delimiter": separator, "skipinitialspace": padded, "strict": True} | options
        return csv.reader(text, **options)

    is_bare = quotes_are_text(lines(), parsed, separator, _width(head, separator), path)

    def rows() -> Iterator[Row]:
        quoting = csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL
        return _checked(parsed(lines(), quoting=quoting), path)

    for sheet in sheets_from_grid(rows, path, _text_column, separator):
        sheet.frame.columns = _text_column(sheet.columns).tolist()
        yield sheet


def write(sheets: Iterator[Sheet], path: Path) -> list[str]:
    """Write CSV or TSV in which no cell runs as a formula, and return notes."""
    guarded = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        for number, sheet in enumerate(sheets):
            if number == 0:
                header, guarded = formulas.guard(pd.Series(sheet.columns, dtype=TEXT))
                writer.writerow(header)
            columns = [formulas.guard(as_text(cells)) for _, cells in sheet.frame.items()]
            writer.writerows(zip(*(text.tolist() for text, _ in columns), strict=True))
            guarded += sum(count for _, count in columns)
    note = (
        f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as "
        "a formula. fewlabel takes it off again when it reads the file."
    )
    return [note] if guarded else []


def _first_lines(file: TextFile) -> list[str]:
    head, size = [], 0
    for line in islice(file.lines(), 10 * HEAD_ROWS):
        head.append(line)
        if (size := size + len(line)) > _HEAD_LENGTH:
            break
    return head


def _text_column(cells: Sequence[str]) -> pd.Series:
    return formulas.unguard(pd.Series(cells, dtype=TEXT))


def _find_separator(lines: list[str], default: str) -> str:
    """The separator that splits the most rows into the same number of cells."""
    scores = {default: 0}
    for separator in SEPARATORS:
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


def _width(lines: list[str], separator: str) -> int:
    """The number of columns: that of a familiar header, or else of most rows."""
    try:
        rows = list(islice(csv.reader(lines, delimiter=separator), HEAD_ROWS))
    except csv.Error:  # a cell past the limit, which reading will name
        return 1
    is_headed = rows and len(rows[0]) > 1 and has_usual_name(rows[0])
    return len(rows[0]) if is_headed else usual_width(rows)[0]


def _checked(rows: Iterator[list[str]], path: Path) -> Iterator[Row]:
    number = 0
    try:
        for number, row in enumerate(rows, 1):
            if len(row) > MAX_COLUMNS:
                check_width(len(row), f"{path}, row {number}")
            yield tuple(row)  # The garbage collector soon stops visiting tuples of text.
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"has a cell of more than {MAX_CELL_LENGTH:,} characters. Shorten it."
        else:
            problem = (
                "has a double quote that is not closed where its cell ends. Put the whole cell in "
                'double quotes, and write each quote inside it twice ("").'
            )
        raise FewLabelError(f"{path}, row {number + 1} {problem}") from None
