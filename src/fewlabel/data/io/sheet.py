"""The rows of one file, folder or DataFrame, exactly as given."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed, quoted
from fewlabel.data.io.limits import MAX_COLUMNS
from fewlabel.data.values.cells import as_text, holds_text, object_cells, spelling_key, tidy


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells of one file, folder or DataFrame, and what messages need to point at one."""

    frame: pd.DataFrame  # with text for names and a default index
    name: str
    row_numbers: Sequence[int] | np.ndarray  # as the user would count them
    row_word: str = "row"
    base: Path = Path()  # where relative image paths start
    named: bool = True  # False if the column names are ours
    separator: str = ""
    index_columns: Sequence[str] = ()  # of a DataFrame that was stored in Parquet
    own_index: pd.Index | None = None  # of a DataFrame that came from Python
    parquet_metadata: dict[bytes, bytes] | None = None
    notes: list[str] = field(default_factory=list)  # shared by the pieces of a file
    file: "WholeFile | None" = None  # if these rows are only a piece of one

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def head(self) -> "Sheet":
        """The piece by which all of a file's columns are understood."""
        return self.file.first if self.file else self

    @property
    def holds_objects(self) -> bool:
        return any(dtype == np.dtype(object) for dtype in self.frame.dtypes)

    def shown_in_file(self, name: str, shown: Callable[[pd.Series], str]) -> str:
        """For a piece, the first spelling that the column shows anywhere in the file."""
        if self.file is None:
            return ""
        if name not in self.file.spellings:
            pieces = chain([self.file.first], islice(self.file.read(), 1, None))
            found = (shown(piece.frame[name]) for piece in pieces)
            self.file.spellings[name] = next(filter(None, found), "")
        return self.file.spellings[name]

    def find(self, name: str) -> str | None:
        """The column that `name` means, whatever its letter case and spaces.

        Among names that differ only in case, the exact one is meant.
        """
        if name in self.frame.columns:
            return name
        key = spelling_key(name)
        return self._by_key.get(key, self._by_key.get(key.swapcase()))

    def require(self, name: str, cure: str) -> str:
        """The column that `name` means, or else an error that ends with the `cure`."""
        found = self.find(name)
        if found is None:
            raise FewLabelError(
                f"{self.name} has no column {quoted(name)}. "
                f"Its columns are {listed(self.columns, 30)}. {cure}"
            )
        return found

    def cells_or_blanks(self, name: str) -> pd.Series:
        """The cells of the column that `name` means, or blanks if there is none."""
        found = self.find(name)
        return object_cells([None] * len(self)) if found is None else self.frame[found]

    def cell_error(self, row: int, name: str, problem: str) -> FewLabelError:
        """An error that names a cell's file, row, column and value, followed by the `problem`."""
        value = as_text(self.frame[name].iloc[row : row + 1]).iloc[0]
        return FewLabelError(
            f"{self.name}, {self.row_word} {self.row_numbers[row]}, column {quoted(name)}: "
            f"{quoted(value) if value else 'it'} {problem}"
        )

    def refuse(self, is_bad: Any, name: str, problem: str) -> None:
        """Raise the `cell_error` of the first row that the mask `is_bad` marks, if there is one."""
        if (mask := np.asarray(is_bad, bool)).any():
            raise self.cell_error(int(mask.argmax()), name, problem)

    @cached_property
    def first_cells(self) -> pd.Series:
        """Text indexed by its column, which may show how the file spells numbers and dates."""
        head = self.head.frame.iloc[:200, :100]
        short = [
            (name, cell)
            for name, cells in head.items()
            if cells.dtype == object or holds_text(cells)
            for cell in cells.tolist()
            if isinstance(cell, str) and 0 < len(cell) < 40
        ]
        text = tidy(as_text(object_cells([cell for _, cell in short])))
        return text.set_axis([name for name, _ in short])

    @cached_property
    def _by_key(self) -> dict[str, str]:
        counts = Counter(map(spelling_key, self.columns))
        return {key: name for name in self.columns if counts[key := spelling_key(name)] == 1}


@dataclass(frozen=True)
class WholeFile:
    """What the pieces of a file share: its first piece, a way to reread it, and its spellings."""

    first: Sheet
    read: Callable[[], Iterator[Sheet]]
    spellings: dict[str, str] = field(default_factory=dict)


def column_name(given: str, position: int) -> str:
    """A column's name or, if it has none, the one that pandas would give it."""
    return given if given.strip() else f"Unnamed: {position}"


def check_names(names: Sequence[str], where: str) -> None:
    """Refuse too many columns, or names that cannot be told apart."""
    check_width(len(names), where)
    seen: dict[str, list[str]] = {}
    for name in names:
        alike = seen.setdefault(spelling_key(name), [])
        alike.append(name)
        # `ID` and `id` are told apart by their exact names, which a model stores without spaces.
        if len(alike) > 1 and (name in alike[:-1] or any(n != n.strip() for n in alike)):
            raise FewLabelError(
                f"{where} has more than one column named {quoted(name.strip())}. "
                "Give each column its own name."
            )


def check_width(columns: int, where: str) -> None:
    """Refuse more columns than the limit."""
    if columns > MAX_COLUMNS:
        raise FewLabelError(
            f"{where} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Drop some, "
            "or give the numbers as an array or as one column of lists."
        )
