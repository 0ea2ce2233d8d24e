"""Finds the table in a grid of cells, among titles, empty rows and totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data.io.formats.lines import in_pieces
from fewlabel.data.io.sheet import Sheet, check_names, column_name
from fewlabel.data.values.cells import GAP_SPELLINGS, cell_text, spelling_key

Row = Sequence[Any]

HEAD_ROWS = 100  # that decide where the header is and what separates cells
_USUAL_NAMES = {"label", "text"}
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].{1,20}[)\]]|\D{1,10}[23]?")


class Numbered(NamedTuple):
    """A row of cells with its number in the file."""

    number: int  # as the user would count it
    cells: Row


def sheets_from_grid(
    read: Callable[[], Iterable[Row]],
    path: Path,
    make_column: Callable[[Sequence[Any]], pd.Series],
    separator: str,
) -> Iterator[Sheet]:
    """Find the header in a grid of cells, and yield the rows below it in pieces.

    Titles, empty rows, units, repeated headers and totals are skipped, with a note.

    Parameters
    ----------
    read : callable
        Returns the grid's rows from the start. It may be called twice.
    make_column : callable
        Turns the cells of a column into a Series.
    separator : str
        That of a delimited file, or "" for a workbook.
    """
    kept = (Numbered(n, row) for n, row in enumerate(read(), 1) if not all(map(_is_blank, row)))
    if not (head := list(islice(kept, HEAD_ROWS))):
        raise FewLabelError(f"{path} is empty. Save or export it again.")
    start = _find_header([row for _, row in head], [number for number, _ in head])
    (last, header), body = head[start], head[start + 1 :]
    notes = [f"Skipped {counted(start, 'row')} above the header of {path}."] if start else []
    names = [cell_text(cell) for cell in header]
    check_names([name for name in names if name.strip()], str(path))
    empty = 0
    repeats: list[int] = []
    rest = _without_headers(chain(body, kept), names, repeats, path)
    body = list(islice(rest, 4))
    if len(body) > 3 and _is_units(body[0].cells, [row for _, row in body[1:4]]):
        notes.append(f"Skipped the units in row {body.pop(0).number} of {path}.")
        last += 1
    unused = {position for position, name in enumerate(names) if not name.strip()}
    for row in islice(read(), last, None) if unused else ():
        if not (unused := {at for at in unused if at >= len(row) or _is_blank(row[at])}):
            break

    sized = ((row, sum(map(len, row.cells)) if separator else 0) for row in chain(body, rest))
    for piece, is_last in in_pieces(sized, len(header)):
        if piece:
            empty, last = empty + piece[-1].number - last - len(piece), piece[-1].number
        if is_last and repeats:
            empty -= sum(number < last for number in repeats)
            notes.append(
                f"Skipped {counted(len(repeats), 'repeat')} of the header in {path}, "
                f"from row {repeats[0]} on."
            )
        if is_last and empty:
            notes.append(f"Skipped {counted(empty, 'empty row')} in {path}.")
        if is_last and len(piece) > 2 and _is_totals(piece[-1].cells, piece[-2].cells):
            notes.append(f"Skipped the totals in row {piece.pop().number} of {path}.")
        cells = zip(
            *(_at_header_width(row, number, header, path) for number, row in piece), strict=True
        )
        columns = {
            column_name(name, position): make_column(column)
            for position, (name, column) in enumerate(zip(names, cells, strict=False))
            if position not in unused
        }
        numbers, frame = [number for number, _ in piece], pd.DataFrame(columns)
        yield Sheet(frame, str(path), numbers, base=path.parent, separator=separator, notes=notes)


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if row)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def has_usual_name(row: Row) -> bool:
    """Whether a row holds "label" or "text", which marks it as a header."""
    return any(spelling_key(cell_text(cell)) in _USUAL_NAMES for cell in row)


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _filled(row: Row) -> list[int]:
    return [position for position, cell in enumerate(row) if not _is_blank(cell)]


def _find_header(head: list[Row], numbers: list[int]) -> int:
    """The position of the first row that names the columns that hold data."""
    width, _ = usual_width(head)
    fills = Counter(position for row in head for position in _filled(row))
    used = sorted(position for position, count in fills.items() if count > len(head) / 2)
    is_wide = any(len(row) == width and len(_filled(row)) > 1 for row in head)

    def could_be_header(row: Row) -> bool:
        filled = _filled(row)
        if len(filled) > 1 and has_usual_name(row):
            return True
        # A stored index leaves the first column without a name.
        return len(filled) > is_wide and set(used[1:]) <= set(filled)

    if width == 2 and _filled(head[0]) == [1] and all(_is_number(row[0]) for row in head[1:]):
        return 0  # one column beside a stored index
    candidates = [position for position, row in enumerate(head[:20]) if could_be_header(row)]
    if not candidates or (has_usual_name(head[0]) and not is_wide):
        return 0
    for position in candidates:
        # Export details can be as wide as a narrow table, but an empty row sets them off.
        is_set_off = position == candidates[0] or numbers[position] - numbers[position - 1] > 1
        if is_set_off and has_usual_name(head[position]):
            return position
    return candidates[0]


def _without_headers(
    rows: Iterable[Numbered], names: list[str], repeats: list[int], path: Path
) -> Iterator[Numbered]:
    """The rows but those that repeat the header, as joined exports do. Those go in `repeats`."""
    keys = [name.strip().lower() for name in names if name.strip()]
    # A lone name, or names such as 0, 1, 2, could just as well be a row of data.
    if len(keys) < 2 or not any(len(key) > 1 and not _is_number(key) for key in keys):
        yield from rows
        return
    first, known = _filled(names)[0], set(keys)
    for row in rows:
        cell = row.cells[first] if first < len(row.cells) else None
        if isinstance(cell, str) and cell.strip().lower() in known:
            cells = [cell_text(row.cells[at]).strip().lower() for at in _filled(row.cells)]
            if cells == keys:
                repeats.append(row.number)
                continue
            if sorted(cells) == sorted(keys):
                raise FewLabelError(
                    f"{path}, row {row.number} repeats the header with its columns in another "
                    "order. Put the columns of the rows below it in the order of the first header."
                )
        yield row


def _is_number(cell: Any) -> bool:
    return re.fullmatch(r"\W*\d[\d\W]*", cell_text(cell)) is not None


def _is_units(row: Row, below: list[Row]) -> bool:
    """Whether the row holds nothing but short words above numbers."""
    words = {position: cell_text(row[position]).strip().lower() for position in _filled(row)}
    return (
        all(len(other) == len(row) for other in below)
        and all(map(_UNIT.fullmatch, words.values()))
        and not GAP_SPELLINGS.issuperset(words.values())
        and all(_is_number(other[position]) for other in below for position in words)
    )


def _is_totals(row: Row, above: Row) -> bool:
    first, *rest = (row[position] for position in _filled(row))
    return (
        _TOTAL.fullmatch(cell_text(first).strip()) is not None
        and all(map(_is_number, rest))
        # Where it is like any other row, "total" may be a text or a category.
        and (_is_number(above[_filled(above)[0]]) or 0 < len(rest) < len(_filled(above)) - 1)
    )


def _at_header_width(row: Row, number: int, header: Row, path: Path) -> Row:
    """The row at the header's width. Only blank cells may be added or cut."""
    width = len(header)
    if len(row) == width:
        return row
    if all(map(_is_blank, [*row[width:], *header[len(row) :]])):
        return [*row, *[""] * width][:width]
    cure = (
        "Put double quotes around a cell that holds the separator."
        if len(row) > width
        else "Give every row all its separators, even where cells are blank."
    )
    raise FewLabelError(
        f"{path}, row {number} has {counted(len(row), 'cell')}, but the header has {width}. " + cure
    )
