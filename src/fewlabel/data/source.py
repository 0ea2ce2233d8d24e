"""Rows as the user gave them in a file or a folder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import object_cells, python_values
from fewlabel.data.formats import READERS, folder
from fewlabel.data.pieces import joined, one_at_a_time
from fewlabel.data.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    format: str  # "folder", or the file's extension without its dot
    sheets: tuple[Sheet, ...]  # only the first holds labels

    def __len__(self) -> int:
        return sum(map(len, self.sheets))

    @property
    def name(self) -> str:
        return self.sheets[0].name

    @property
    def suffix(self) -> str:
        """The extension for a run's predictions."""
        return ".parquet" if self.format == "parquet" else ".csv"

    @property
    def notes(self) -> list[str]:
        """What reading skipped."""
        return [note for sheet in self.sheets for note in sheet.notes]

    def extend(self, other: "Source") -> "Source":
        """These rows, then those of `other`, which all count as unlabeled."""
        return Source(self.path, self.format, self.sheets + other.sheets)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """All rows with the user's own columns, which are blank where a file lacks them."""
        if len(self.sheets) == 1:
            return self.sheets[0].frame
        names = [
            name
            for position, sheet in enumerate(self.sheets)
            for name in sheet.columns
            if all(earlier.find(name) is None for earlier in self.sheets[:position])
        ]
        return pd.DataFrame({name: self._joined(name) for name in names})

    @cached_property
    def whole(self) -> Sheet:
        """The first sheet with all rows and columns."""
        return replace(self.sheets[0], frame=self.frame)

    def _joined(self, name: str) -> pd.Series:
        pieces = [sheet.cells_or_blanks(name) for sheet in self.sheets]
        types = {piece.dtype for piece in pieces if piece.notna().any()}
        if len(types) == 1:
            dtype = types.pop()
            pieces = [
                piece if piece.dtype == dtype else pd.Series([None] * len(piece), dtype=dtype)
                for piece in pieces
            ]
            return pd.concat(pieces, ignore_index=True)
        return object_cells([value for piece in pieces for value in python_values(piece)])


def read_source(path: str | Path) -> Source:
    path = Path(path)
    return Source(path, _format(path), (joined(_pieces(path)),))


def read_in_pieces(path: Path) -> Iterator[Source]:
    """For work that takes the rows in order, and need not hold them all."""
    for sheet in one_at_a_time(lambda: _pieces(path)):
        yield Source(path, _format(path), (sheet,))


def _format(path: Path) -> str:
    return "folder" if path.is_dir() else path.suffix.lower()[1:]


def _pieces(path: Path) -> Iterator[Sheet]:
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            yield from folder.read(path)
            return
        if not path.is_file():
            raise FewLabelError(f"There is no file or folder {path}. Check the path.")
        if suffix not in READERS:
            raise FewLabelError(
                f"{path} is not in a format that fewlabel reads. Give a folder of images, or save "
                f"the rows as one of {', '.join(READERS)}."
            )
        if path.stat().st_size == 0:
            raise FewLabelError(f"{path} is empty. Save or export it again.")
        for sheet in READERS[suffix](path):
            if len(sheet) == 0:
                raise FewLabelError(f"{path} has no rows of data. Give a header and rows below it.")
            yield sheet
    except UnicodeDecodeError:
        raise FewLabelError(
            f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding "
            '(in Excel, as "CSV UTF-8" or as .xlsx).'
        ) from None
    except OSError as error:
        raise FewLabelError(
            f"{path} cannot be read: {error.strerror or error}. Check the path and its permissions."
        ) from None
