"""A folder of images: a subfolder for each class, and the rest loose or in `unlabeled`."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.scratch import spans
from fewlabel.data.cells import object_cells
from fewlabel.data.formats.lines import PIECE_ROWS
from fewlabel.data.images import IMAGE_SUFFIXES
from fewlabel.data.sheet import Sheet
from fewlabel.data.wording import counted, listed

_UNLABELED_FOLDERS = {"unlabeled", "unlabelled"}
_SYSTEM_NAMES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}


def read(folder: Path) -> Iterator[Sheet]:
    images: list[str] = []
    strays: list[str] = []
    for file in sorted(_visible_files(folder), key=lambda file: file.split("/")):
        (images if PurePath(file).suffix.lower() in IMAGE_SUFFIXES else strays).append(file)
    if not images:
        raise FewLabelError(
            f"The folder {folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). "
            "For texts or a table, give the path of the file itself."
        )
    skipped = f"Skipped {counted(len(strays), 'other file')} in {folder}: {listed(strays, 3)}."
    notes = [skipped] if strays else []
    for span in spans(len(images), PIECE_ROWS):
        paths, numbers = images[span], range(span.start + 1, span.stop + 1)
        columns = {"path": object_cells(paths), "label": object_cells(list(map(_label, paths)))}
        yield Sheet(pd.DataFrame(columns), str(folder), numbers, "row", folder, False, notes=notes)


def _label(file: str) -> str | None:
    top, _, rest = file.partition("/")
    return None if not rest or top.strip().lower() in _UNLABELED_FOLDERS else top


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_NAMES


def _raise(error: OSError) -> None:
    raise error


def _visible_files(folder: Path) -> list[str]:
    files: list[str] = []
    visited = set()
    for root, subfolders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(root)
        is_loop = here.resolve() in visited
        # A run that was written into the folder is not a class.
        if is_loop or (here != folder and "report.json" in names):
            subfolders.clear()
            continue
        visited.add(here.resolve())
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        relative = here.relative_to(folder)
        files.extend((relative / name).as_posix() for name in names if _is_visible(name))
    return files
