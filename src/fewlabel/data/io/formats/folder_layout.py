"""Which files of a folder are rows, and what their subfolders say: a class, and maybe a split."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal

from fewlabel.core.errors import FewLabelError
from fewlabel.data.io.images import IMAGE_SUFFIXES

Split = Literal["train", "validation", "test"]

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_UNLABELED_FOLDERS = {"unlabeled", "unlabelled", "unsup"}
_METADATA_NAMES = {"metadata.csv", "metadata.jsonl", "metadata.parquet"}
_SYSTEM_NAMES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
_ABOUT_THE_DATA = {"readme.txt", "license.txt", "classes.txt"}
_MOST_OTHER_FOLDERS = 2  # More of them beside `train` are classes, and it is one too.
_TEXTS_PER_IMAGE = 3  # Up to this many, text files are taken for captions or annotations.


@dataclass(frozen=True)
class Layout:
    """The files and splits of a folder. Paths are relative to it, with forward slashes."""

    folder: Path
    files: list[str]  # the images or the texts
    holds_texts: bool
    metadata_files: list[str]
    other_files: list[str]
    # For each subfolder, if the folder is split. None is for one that belongs to no split.
    splits: dict[str, Split | None]

    @classmethod
    def of(cls, folder: Path) -> "Layout":
        """Scan a folder."""
        found = sorted(_visible_files(folder), key=lambda file: file.split("/"))
        images = [file for file in found if PurePath(file).suffix.lower() in IMAGE_SUFFIXES]
        texts = [file for file in found if _is_text(file)]
        holds_texts = len(texts) > _TEXTS_PER_IMAGE * len(images)
        if not (files := texts if holds_texts else images):
            raise FewLabelError(
                f"The folder {folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}) and "
                "no .txt files. For a table, give the path of the file itself."
            )
        metadata = [file for file in found if PurePath(file).name.lower() in _METADATA_NAMES]
        used = {*files, *metadata}
        others = [file for file in found if file not in used]
        return cls(folder, files, holds_texts, metadata, others, _splits(files, metadata))

    def folders_of(self, split: Split) -> list[str]:
        """The subfolders that make up a split."""
        return [name for name, own in self.splits.items() if own == split]

    def files_of(self, split: Split | None) -> list[str]:
        """The files of a split, or all for None. Files outside any split are for training."""
        return [f for f in self.files if split in (None, self.splits.get(_top(f), "train"))]

    def class_of(self, file: str) -> str | None:
        """The class that a file's subfolder names, or None if it is unlabeled."""
        if (top := _top(file)) in self.splits:
            top = _top(file.partition("/")[2]) if _split_named(top) else ""
        return top if top and _key(top) not in _UNLABELED_FOLDERS else None


def _splits(files: list[str], metadata: list[str]) -> dict[str, Split | None]:
    """`train` may also be a class, as beside `bus` and `car`. There are then no splits."""
    tops = sorted({_top(file) for file in files} - {""})
    named = {top: split for top in tops if (split := _split_named(top))}
    unlabeled: dict[str, Split] = {t: "train" for t in tops if _key(t) in _UNLABELED_FOLDERS}
    others = len(tops) - len(named) - len(unlabeled)
    kinds = set(named.values())
    exact = {SPLIT_NAMES[_key(top)] for top in named if _key(top) in SPLIT_NAMES}
    subfolders = {tuple(f.split("/")[:2]) for f in files if f.count("/") > 1 and _top(f) in named}
    has_classes = len(subfolders) > 1 or any(_top(file) in ("", *named) for file in metadata)
    # A name such as train_images counts only beside one of another split.
    has_train = "train" in exact or ("train" in kinds and len(kinds) > 1)
    if others == 0:
        is_split = has_train or (has_classes and bool(exact))
    else:
        is_split = has_train and has_classes and (others <= _MOST_OTHER_FOLDERS or len(exact) > 1)
    return {top: (named | unlabeled).get(top) for top in tops} if is_split else {}


def _split_named(folder: str) -> Split | None:
    """The split that a name such as `test`, `test1` or `training_set` stands for."""
    words = re.findall("[a-z]+", folder.lower())
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def _top(file: str) -> str:
    """The first folder of a path, or "" for a loose file."""
    top, _, rest = file.partition("/")
    return top if rest else ""


def _key(name: str) -> str:
    return name.strip().lower()


def _is_text(file: str) -> bool:
    return file.lower().endswith((".txt", ".txt.gz")) and file.lower() not in _ABOUT_THE_DATA


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_NAMES


def _raise(error: OSError) -> None:
    raise error


def _visible_files(folder: Path) -> Iterator[str]:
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
        yield from ((relative / name).as_posix() for name in names if _is_visible(name))
