"""The lines of a text file, and rows in pieces that are small enough to hold."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, TypeVar

from fewlabel.core.errors import FewLabelError
from fewlabel.data.io.limits import MAX_LINE_LENGTH

T = TypeVar("T")

GZIP = ".gz"
BYTE_ORDER_MARK = "\ufeff"
PIECE_ROWS, PIECE_BYTES = 20_000, 32 * 2**20
_PIECE_CELLS, _FEWEST_ROWS = 500_000, 500
_LOOKAHEAD = 3  # rows, so that the last piece shows whether it ends in totals


class DecodingError(FewLabelError):
    """A file's bytes are not text in the encoding that it was read with."""


@dataclass(frozen=True)
class TextFile:
    """A user's text file, which may be gzipped. No `encoding` means UTF-8."""

    path: Path
    encoding: str | None = None

    @property
    def suffix(self) -> str:
        """The extension that names its format."""
        return Path(self.path.name.lower().removesuffix(GZIP)).suffix

    def read(self, size: int = -1) -> str:
        """The first `size` characters, or all, without a byte-order mark."""
        with self._opened() as file:
            return file.read(size).removeprefix(BYTE_ORDER_MARK)

    def lines(self) -> Iterator[str]:
        """Yield the lines with their ends, less the byte-order marks that joining files leaves."""
        with self._opened() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    raise FewLabelError(
                        f"{self.path}, line {number} has more than {MAX_LINE_LENGTH:,} characters. "
                        "Shorten its cells, and put each row on a line of its own."
                    )
                yield line.removeprefix(BYTE_ORDER_MARK)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        opener = gzip.open if self.path.suffix.lower() == GZIP else open
        try:
            with opener(self.path, "rt", encoding=self.encoding or "utf-8", newline="") as file:
                yield file
        except LookupError:
            raise FewLabelError(
                f"There is no text encoding {self.encoding!r}. "
                "Give --encoding a name such as cp1252, latin-1, utf-16 or shift_jis."
            ) from None
        except UnicodeError:
            raise DecodingError(
                f"{self.path} is not {self.encoding or 'UTF-8'} text. Name its encoding with "
                "--encoding, such as cp1252 or utf-16, or save it again as UTF-8 "
                '(in Excel, as "CSV UTF-8" or as .xlsx).'
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise FewLabelError(
                f"{self.path} is cut short, damaged or not gzipped. Copy or compress it again."
            ) from None


def in_pieces(rows: Iterable[tuple[T, int]], width: int) -> Iterator[tuple[list[T], bool]]:
    """Group rows of `width` cells into pieces of bounded size.

    Each row comes with its length, and each piece is yielded with whether it is the last.
    """
    most = min(PIECE_ROWS, max(_FEWEST_ROWS, _PIECE_CELLS // max(1, width)))
    piece: list[T] = []
    size = 0
    for row, length in rows:
        piece.append(row)
        size += length
        if len(piece) > _LOOKAHEAD and (len(piece) >= most + _LOOKAHEAD or size > PIECE_BYTES):
            yield piece[:-_LOOKAHEAD], False
            piece, size = piece[-_LOOKAHEAD:], 0
    yield piece, True
