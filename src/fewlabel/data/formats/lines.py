"""The lines of a text file, and rows in pieces that are small enough to hold."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from fewlabel.core.errors import FewLabelError
from fewlabel.data.limits import MAX_LINE_LENGTH

T = TypeVar("T")

PIECE_ROWS, PIECE_BYTES = 20_000, 32 * 2**20
_PIECE_CELLS, _FEWEST_ROWS = 500_000, 500
_HELD_BACK = 3  # so that the last piece shows whether it ends in totals


def lines_of(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise FewLabelError(
                    f"{path}, line {number} has more than {MAX_LINE_LENGTH:,} characters. "
                    "Shorten its cells, and put each row on a line of its own."
                )
            yield line


def in_pieces(rows: Iterable[tuple[T, int]], width: int) -> Iterator[tuple[list[T], bool]]:
    """Each row comes with its length, and each piece with whether it is the last."""
    most = min(PIECE_ROWS, max(_FEWEST_ROWS, _PIECE_CELLS // max(1, width)))
    piece: list[T] = []
    size = 0
    for row, length in rows:
        piece.append(row)
        size += length
        if len(piece) > _HELD_BACK and (len(piece) >= most + _HELD_BACK or size > PIECE_BYTES):
            yield piece[:-_HELD_BACK], False
            piece, size = piece[-_HELD_BACK:], 0
    yield piece, True
