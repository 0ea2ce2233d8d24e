"""Rows as the user gave them in a file or a folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.io.formats import folder, read_file
from fewlabel.data.io.formats.folder_layout import Layout, Split
from fewlabel.data.io.formats.lines import DecodingError, TextFile
from fewlabel.data.io.pieces import joined, one_at_a_time
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import as_text, object_cells, python_values, spelling_key

FRAME = "DataFrame"  # the format of rows that came from Python


@dataclass(frozen=True, eq=False)
class Source:
    """The rows that a command was given: a sheet for the data, and one for each further pool."""

    path: Path
    format: str  # "folder", "metadata" for one that has some, or a file's extension with no dot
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

    @property
    def default_inputs(self) -> list[str] | None:
        """For a folder of texts just the texts: their paths would give the classes away."""
        return ["text"] if self.path.is_dir() and self.sheets[0].index_columns else None

    @property
    def index(self) -> pd.Index:
        """The index of the user's DataFrame, continued over further rows. Files count from 0."""
        if (own := self.sheets[0].own_index) is None:
            return pd.RangeIndex(len(self))
        if len(own) == len(self):
            return own
        start = own.max() + 1 if pd.api.types.is_integer_dtype(own) else len(own)
        return own.append(pd.RangeIndex(start, start + len(self) - len(own)))

    def padded(self, values: np.ndarray, blank: object) -> np.ndarray:
        """Extend `values` for the first sheet's rows to all rows, with `blank` for the others."""
        return np.concatenate([values, np.full(len(self) - len(values), blank, values.dtype)])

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
        dtype = types.pop() if len(types) == 1 else None
        has_no_blank = isinstance(dtype, np.dtype) and dtype.kind in "iub"
        if dtype is not None and not (has_no_blank and any(p.dtype != dtype for p in pieces)):
            pieces = [
                piece if piece.dtype == dtype else pd.Series([None] * len(piece), dtype=dtype)
                for piece in pieces
            ]
            return pd.concat(pieces, ignore_index=True)
        return object_cells([value for piece in pieces for value in python_values(piece)])


def read_source(
    path: str | Path, encoding: str | None = None, split: Split | None = "train"
) -> Source:
    """The rows of a file or folder. Of a folder with splits those of `split`, or all for None."""
    path = Path(path)
    return _source(path, joined(_pieces(path, encoding, split)))


def read_in_pieces(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """Read the rows of every split a piece at a time, so that memory use stays flat."""
    for sheet in one_at_a_time(lambda: _pieces(path, encoding, None)):
        yield _source(path, sheet)


def read_utf8_source(path: Path) -> Source:
    """Read a file that --encoding does not apply to, such as one that fewlabel wrote."""
    try:
        return read_source(path)
    except DecodingError:
        raise FewLabelError(
            f"{path} is not UTF-8 text, which this file must be whatever --encoding says. "
            'Save it again as UTF-8 (in Excel, as "CSV UTF-8" or as .xlsx).'
        ) from None


def read_test_source(path: Path, label: str, encoding: str | None = None) -> Source:
    """Rows to score on: the held-out split of a folder that has splits, or else all rows."""
    if (layout := _split_layout(path)) is None:
        return read_source(path, encoding)
    if (test := _held_out(layout, label, encoding)) is None:
        raise FewLabelError(
            f"{path} has no test or validation split with labels. Put its test files in a "
            "subfolder for each class, or name the folder to score on."
        )
    return test


def read_held_out(path: Path, label: str, encoding: str | None = None) -> Source | None:
    """A folder's test split if it has labels, or else its validation split if that has."""
    layout = _split_layout(path)
    return _held_out(layout, label, encoding) if layout else None


def first_labeled(splits: Iterable[Source], label: str) -> Source | None:
    """The first split that has labels. Many sets hide their test labels as blanks or -1."""
    for split in splits:
        cells = split.sheets[0].cells_or_blanks("label" if split.format == "folder" else label)
        if not {"", "-1"}.issuperset(map(spelling_key, as_text(cells).unique())):
            return split
    return None


def _split_layout(path: Path) -> Layout | None:
    with _naming_failures(path):
        return layout if path.is_dir() and (layout := Layout.of(path)).splits else None


def _held_out(layout: Layout, label: str, encoding: str | None) -> Source | None:
    splits: tuple[Split, ...] = ("test", "validation")
    with _naming_failures(layout.folder):
        sheets = (joined(folder.read(layout, s, encoding)) for s in splits if layout.folders_of(s))
        return first_labeled((_source(layout.folder, sheet) for sheet in sheets), label)


def _source(path: Path, sheet: Sheet) -> Source:
    if path.is_dir():
        return Source(path, "metadata" if sheet.named else "folder", (sheet,))
    return Source(path, TextFile(path).suffix[1:], (sheet,))


def _pieces(path: Path, encoding: str | None, split: Split | None) -> Iterator[Sheet]:
    with _naming_failures(path):
        if path.is_dir():
            yield from folder.read(Layout.of(path), split, encoding)
        elif path.is_file():
            yield from read_file(path, encoding)
        else:
            raise FewLabelError(f"There is no file or folder {path}. Check the path.")


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FewLabelError(
            f"{error.filename or path} cannot be read: {error.strerror or error}. "
            "Check the path and its permissions."
        ) from None
