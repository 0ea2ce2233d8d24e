"""CSV, TSV and plain text. Every cell is read as text, so that it comes back as it was."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import TEXT, as_text
from fewlabel.data.formats import formulas
from fewlabel.data.formats.grid import HEAD_ROWS, Row, has_usual_name, sheets_from_grid, usual_width
from fewlabel.data.formats.lines import in_pieces, lines_of
from fewlabel.data.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from fewlabel.data.sheet import Sheet, check_width
from fewlabel.data.wording import counted

_SEPARATORS = "\t;,|"  # A tie goes to the earlier, since commas also occur in numbers and names.
_HEAD_LENGTH = 2_000_000  # characters, by which the separator is found
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


def read(path: Path) -> Iterator[Sheet]:
    head = _first_lines(path)
    # It is the process's, and stays raised: files are read bit by bit, between other work.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if hint := _EXCEL_HINT.fullmatch("".join(head[:1])):
        separator, head = hint[1], head[1:]
    else:
        separator = _find_separator(head, "\t" if path.suffix.lower() == ".tsv" else ",")
    # Spaces after separators are layout if the header has them too, and otherwise data.
    first = next((line for line in head[:HEAD_ROWS] if separator in line), "")
    padded = first.count(separator) == first.count(separator + " ") > 0

    def parsed(**options: Any) -> Iterator[list[str]]:
        lines = chain(["\n"], islice(lines_of(path), 1, None)) if hint else lines_of(path)
        options |= {"delimiter": separator, "skipinitialspace": padded, "strict": True}
        return csv.reader(lines, **options)

    # Many programs write TSV with no quoting, so that a quote is just a character.
    is_bare = separator == "\t" and not _is_valid(parsed())

    def rows() -> Iterator[Row]:
        return _checked(parsed(quoting=csv.QUOTE_NONE) if is_bare else parsed(), path)

    for sheet in sheets_from_grid(rows, path, _text_column, separator):
        sheet.frame.columns = _text_column(sheet.columns).tolist()
        yield sheet


def read_txt(path: Path) -> Iterator[Sheet]:
    """A table if it starts with a header, and otherwise one text on each line."""

    def texts() -> Iterator[tuple[int, str]]:
        lines = enumerate(lines_of(path), 1)
        return ((number, line.rstrip("\r\n")) for number, line in lines if line.strip())

    cells = re.split(f"[{_SEPARATORS}]", next(texts(), (0, ""))[1])
    if len(cells) > 1 and (has_usual_name(cells) or all("\t" in text for _, text in texts())):
        yield from read(path)
        return
    for piece, _ in in_pieces(((line, len(line[1])) for line in texts()), 1):
        frame = pd.DataFrame({"text": pd.Series([text for _, text in piece], dtype=TEXT)})
        numbers = [number for number, _ in piece]
        yield Sheet(frame, str(path), numbers, row_word="line", base=path.parent, named=False)


def write(sheets: Iterator[Sheet], path: Path) -> list[str]:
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
    if guarded:
        return [
            f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as "
            "a formula. fewlabel takes it off again when it reads the file."
        ]
    return []


def _first_lines(path: Path) -> list[str]:
    head, size = [], 0
    for line in islice(lines_of(path), 10 * HEAD_ROWS):
        head.append(line)
        if (size := size + len(line)) > _HEAD_LENGTH:
            break
    return head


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


def _is_valid(rows: Iterator[list[str]]) -> bool:
    try:
        deque(rows, maxlen=0)
    except csv.Error:
        return False
    return True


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
