"""The metadata files of a folder, as Hugging Face's imagefolder has them: a row for each file."""

import posixpath
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed
from fewlabel.data.io.formats import read_file
from fewlabel.data.io.formats.folder_layout import Layout
from fewlabel.data.io.pieces import joined
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import as_text, python_values, spelling_key

_FILE_COLUMN = "file_name"


@dataclass
class Metadata:
    """The columns that a folder's metadata files add to its rows."""

    columns: list[str] = field(default_factory=list)
    records: dict[str, dict[str, Any]] = field(default_factory=dict)  # by path
    labeled: set[str] = field(default_factory=set)  # the paths whose subfolder is then no class
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls, layout: Layout, paths: list[str], own: Sequence[str], encoding: str | None
    ) -> "Metadata":
        """What the metadata says of `paths`, whose rows have the columns `own` already."""
        metadata = cls()
        for file in layout.metadata_files:
            start = file.removesuffix(posixpath.basename(file))
            if wanted := {path for path in paths if path.startswith(start)}:
                sheet = joined(read_file(layout.folder / file, encoding))
                below = [path for path in layout.files if path.startswith(start)]
                metadata._add(sheet, _paths_by_name(below, start), wanted, own)
        return metadata

    def _add(
        self, sheet: Sheet, by_name: dict[str, str], wanted: set[str], own: Sequence[str]
    ) -> None:
        def paths_in(column: str) -> list[str | None]:
            return [by_name.get(_plain(name)) for name in as_text(sheet.frame[column]).tolist()]

        key = sheet.find(_FILE_COLUMN) or next((c for c in sheet.columns if any(paths_in(c))), None)
        if key is None:
            self.notes.append(f"Skipped {sheet.name}, which has no column {_FILE_COLUMN!r}.")
            return
        if not any(paths := paths_in(key)):
            raise FewLabelError(
                f"No {key!r} in {sheet.name} names a file of that folder. "
                "Give each file's path from there, with its extension."
            )
        names = {name: self._column_for(name, own) for name in sheet.columns if name != key}
        columns = {names[name]: python_values(sheet.frame[name]) for name in names}
        for row, path in enumerate(paths):
            if path is not None and path in wanted:
                record = {name: cells[row] for name, cells in columns.items()}
                if self.records.setdefault(path, record) != record:
                    raise sheet.cell_error(row, key, "is described twice. Keep one of its rows.")
        self.notes += sheet.notes
        if "label" in columns:
            self.labeled |= wanted
            self.notes.append(f"Took the labels from {sheet.name}, and none from subfolders.")
        given = as_text(sheet.frame[key]).tolist()
        if absent := [name for name, path in zip(given, paths, strict=True) if path is None]:
            self.notes.append(
                f"Skipped {counted(len(absent), 'row')} of {sheet.name} with no such file: "
                f"{listed(absent, 3)}."
            )

    def _column_for(self, name: str, own: Sequence[str]) -> str:
        """One name for all spellings of a column. Only `label` replaces one of our own."""
        if (key := spelling_key(name)) in own:
            name = "label" if key == "label" else f"metadata_{key}"
        same = (column for column in self.columns if spelling_key(column) == spelling_key(name))
        if (found := next(same, None)) is None:
            self.columns.append(name)
        return found or name


def _paths_by_name(paths: list[str], start: str) -> dict[str, str]:
    """A file goes by its path from the metadata, or by its bare name if no other has that."""
    counts = Counter(map(posixpath.basename, paths))
    bare = {_plain(n): path for path in paths if counts[n := posixpath.basename(path)] == 1}
    return bare | {_plain(path.removeprefix(start)): path for path in paths}


def _plain(name: str) -> str:
    """macOS stores the accents of a file name apart, and Windows writes backslashes."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).strip().replace("\\", "/"))
