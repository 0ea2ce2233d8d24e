"""Tells quotes that enclose a cell from quotes that are just characters.

Many programs write TSV with no quoting. If one text then starts with a quote and a later one ends
with one, a CSV parser takes all the rows between them as a single cell, and raises no error.
"""

import csv
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fewlabel.core.errors import FewLabelError

Parser = Callable[[Iterable[str]], Iterator[list[str]]]

# The fewest lines, each a whole row if split at its separators, that show a quote to be stray.
# Prose has commas, so it takes more of those than of tabs.
_TAB_LINES, _COMMA_LINES = 3, 6


@dataclass
class _Evidence:
    """What the records that hold a quote show, when parsed with quoting."""

    has_quoted_cell: bool = False  # one that needs its quotes, so the writer does quote
    has_bare_quote: bool = False  # one that a writer who quotes would have doubled
    records_fit: bool = True  # All have the table's width.
    lines_fit: bool = True  # So do all their lines, if split at every separator.
    hidden_rows: int = 0  # the most such lines within one record, if several
    hidden_from: int = 0  # the line where that record starts


def quotes_are_text(
    lines: Iterable[str], parse: Parser, separator: str, width: int, path: Path
) -> bool:
    """Whether to read the file without quoting. Refuses it where either reading could be meant."""
    try:
        seen = _evidence(lines, parse, separator, width)
    except csv.Error:
        return separator == "\t"  # In CSV, which has a standard, reading names the row.
    is_unquoted = seen.lines_fit and not seen.has_quoted_cell
    if separator != "\t":
        is_unclear = is_unquoted and width > 1 and seen.hidden_rows >= _COMMA_LINES
    else:
        hides_rows = width > 1 and seen.hidden_rows >= _TAB_LINES
        only_lines_fit = seen.lines_fit and not seen.records_fit
        if only_lines_fit or (is_unquoted and (seen.has_bare_quote or hides_rows)):
            return True
        is_quoted = seen.has_quoted_cell and not seen.has_bare_quote
        is_unclear = seen.hidden_rows > 0 and (not is_quoted or (seen.lines_fit and width > 1))
    if is_unclear:
        raise FewLabelError(
            f"{path}, line {seen.hidden_from} has a double quote that may be part of a text, or "
            f"may open a cell that takes in {seen.hidden_rows:,} lines that look like rows. If it "
            'is part of the text, put that cell in double quotes and write the quote twice (""). '
            "Otherwise save the rows as JSON Lines, Parquet or xlsx."
        )
    return False


def _evidence(lines: Iterable[str], parse: Parser, separator: str, width: int) -> _Evidence:
    seen, record_lines, start = _Evidence(), [], 1

    def recorded() -> Iterator[str]:
        for line in lines:
            record_lines.append(line)
            yield line

    for cells in parse(recorded()):
        if '"' in record_lines[0]:
            fits = [line.count(separator) + 1 == width for line in record_lines if line.strip()]
            is_alike = _is_split_alike(cells, record_lines, separator)
            seen.records_fit &= is_alike or len(cells) == width
            seen.lines_fit &= is_alike or all(fits)
            raw = "".join(record_lines)
            is_bare = any('"' in c and '"' + c.replace('"', '""') + '"' not in raw for c in cells)
            seen.has_bare_quote |= is_bare
            if sum(fits) > max(1, seen.hidden_rows):
                seen.hidden_rows, seen.hidden_from = sum(fits), start
            elif sum(fits) < 2 and not is_bare:
                seen.has_quoted_cell |= any(m in c for c in cells for m in separator + '"\r\n')
            if seen.has_quoted_cell and separator != "\t":
                break  # That settles it, so most CSV files are not parsed twice.
        start += len(record_lines)
        record_lines.clear()
    return seen


def _is_split_alike(cells: list[str], lines: list[str], separator: str) -> bool:
    """Such a line, a title for one, speaks for neither reading."""
    return len(lines) == 1 and lines[0].count(separator) + 1 == len(cells)
