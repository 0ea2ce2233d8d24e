"""A folder of images or of text files, as rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed
from fewlabel.data.io.formats.folder_layout import Layout, Split
from fewlabel.data.io.formats.folder_metadata import Metadata
from fewlabel.data.io.formats.lines import TextFile, in_pieces
from fewlabel.data.io.limits import MAX_CELL_LENGTH
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import TEXT, object_cells

_OWN_COLUMNS = ("path", "text", "label")


def read(layout: Layout, split: Split | None, encoding: str | None) -> Iterator[Sheet]:
    """The files of one split, or all files, with the columns of any metadata file."""
    folder, paths = layout.folder, layout.files_of(split)
    if not paths:
        raise FewLabelError(f"{folder} has no {split} split. Name one of its subfolders instead.")
    own = [name for name in _OWN_COLUMNS if name != "text" or layout.holds_texts]
    metadata = Metadata.read(layout, paths, own, encoding)
    notes = [*_layout_notes(layout, split), *metadata.notes]

    def records() -> Iterator[tuple[dict[str, Any], int]]:
        for path in paths:
            label = None if path in metadata.labeled else layout.class_of(path)
            text = _text_of(folder / path, encoding) if layout.holds_texts else ""
            record = {"path": path, "text": text, "label": label}
            yield record | metadata.records.get(path, {}), len(text)

    names, start = list(dict.fromkeys([*own, *metadata.columns])), 1
    for piece, _ in in_pieces(records(), len(names)):
        columns = {name: object_cells([record.get(name) for record in piece]) for name in names}
        if layout.holds_texts:
            columns["text"] = columns["text"].astype(TEXT)
        yield Sheet(
            pd.DataFrame(columns),
            str(folder),
            range(start, start := start + len(piece)),
            base=folder,
            named=bool(metadata.columns),
            index_columns=["path"] if layout.holds_texts else [],
            notes=notes,
        )


def _layout_notes(layout: Layout, split: Split | None) -> list[str]:
    folder, notes = layout.folder, []
    if split in ("test", "validation"):
        place = ", ".join(str(folder / name) for name in layout.folders_of(split))
        return [f"Took the {counted(len(layout.files_of(split)), 'file')} in {place} as the test."]
    if split == "train" and (apart := [n for n, s in layout.splits.items() if s != "train"]):
        notes.append(f"Kept the files under {listed(apart)} in {folder} out of training.")
    if others := layout.other_files:
        skipped = counted(len(others), "other file")
        notes.append(f"Skipped {skipped} in {folder}: {listed(others, 3)}.")
    return notes


def _text_of(path: Path, encoding: str | None) -> str:
    text = TextFile(path, encoding).read(MAX_CELL_LENGTH + 1)
    if len(text) > MAX_CELL_LENGTH:
        raise FewLabelError(f"{path} has more than {MAX_CELL_LENGTH:,} characters. Shorten it.")
    return text
