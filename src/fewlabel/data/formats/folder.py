"""A folder of images: a subfolder for each class, and the rest loose or in `unlabeled`."""

import os
from pathlib import Path

import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import object_cells
from fewlabel.data.images import IMAGE_SUFFIXES
from fewlabel.data.sheet import Sheet
from fewlabel.data.wording import counted, listed

_UNLABELED_FOLDERS = {"unlabeled", "unlabelled"}
_SYSTEM_NAMES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}


def read(folder: Path) -> Sheet:
    files = sorted(_visible_files(folder))
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    strays = [file.as_posix() for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
    if not images:
        raise FewLabelError(
            f"The folder {folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). "
            "For texts or a table, give the path of the file itself."
        )
    paths, labels = [file.as_posix() for file in images], [_label(file) for file in images]
    frame = pd.DataFrame({"path": object_cells(paths), "label": object_cells(labels)})
    skipped = f"Skipped {counted(len(strays), 'other file')} in {folder}: {listed(strays, 3)}."
    numbers = range(1, len(images) + 1)
    notes = [skipped] if strays else []
    return Sheet(frame, str(folder), numbers, base=folder, named=False, notes=notes)


def _label(file: Path) -> str | None:
    top = file.parts[0]
    return None if len(file.parts) == 1 or top.strip().lower() in _UNLABELED_FOLDERS else top


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_NAMES


def _raise(error: OSError) -> None:
    raise error


def _visible_files(folder: Path) -> list[Path]:
    files: list[Path] = []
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
        files.extend(relative / name for name in names if _is_visible(name))
    return files
