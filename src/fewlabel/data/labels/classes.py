"""The classes that a user lists, and what a class's name says in words."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed, quoted
from fewlabel.data.io.source import read_source
from fewlabel.data.values.cells import as_text, cell_text, spelling_key

Listed = dict[Any, str]  # a description, or "", for each class

_HEADERS = ("class", "label", "name", "category", "classes", "labels", "class name", "class_name")
_CODE = re.compile(r"(class|label|category|cluster|group|type|topic) ?(\d+|[a-z])")
_WORD = re.compile(r"[^\W\d_]{2}|[\u3040-\ud7ff]")  # two letters, or one East Asian character


def read_classes(path: Path, encoding: str | None = None) -> Listed:
    """Read the classes and their descriptions from a file.

    It is a table with the columns `class` and `description`, or has lines of `name: description`.
    """
    sheet = read_source(path, encoding).sheets[0]
    if not sheet.named and sheet.columns == ["text"]:
        lines = [line.strip() for line in sheet.frame["text"]]
        lines = lines[lines[0].lower() in ("class", "classes", "label", "labels") :]
        entries = [line.partition(":")[::2] for line in lines]
    elif name := next(filter(None, map(sheet.find, _HEADERS)), None):
        columns = (sheet.frame[name], sheet.cells_or_blanks("description"))
        entries = list(zip(*map(as_text, columns), strict=True))
        others = [column for column in sheet.columns if column != name]
        if others and not sheet.find("description"):
            raise FewLabelError(
                f"{path} has the column {quoted(others[0])}, but none named 'description'. "
                "Rename it if it describes the classes, or remove it."
            )
    else:
        raise FewLabelError(
            f"{path} has no column 'class'. Its columns are {listed(sheet.columns)}. Give it the "
            "header class,description, or give a .txt file with one class on each line."
        )
    seen = set()
    for given, _ in entries:
        if not given.strip() or spelling_key(given) in seen:
            problem = f"lists {quoted(given)} twice" if given.strip() else "has a row with no class"
            raise FewLabelError(f"{path} {problem}. Give each class one row.")
        seen.add(spelling_key(given))
    return {given.strip(): " ".join(description.split()) for given, description in entries}


def classes_from_python(classes: Any) -> Listed:
    """Check a list of names or a dict of descriptions, and return it as such a dict."""
    if classes is None:
        return {}
    if pd.api.types.is_list_like(classes) and not isinstance(classes, Mapping):
        classes = {name: "" for name in classes if not pd.isna(name) and name != ""}
    if not isinstance(classes, Mapping) or not all(isinstance(v, str) for v in classes.values()):
        raise FewLabelError("classes must be a list of names, or a dict of their descriptions.")
    return {k.item() if isinstance(k, np.generic) else k: v for k, v in classes.items()}


def wordings_of(classes: np.ndarray, given: Listed) -> list[str]:
    """Each class in words, or "" if it has only a code such as 0, A or class_1."""
    pairs = zip(map(words_of, classes), descriptions_of(classes, given), strict=True)
    return [": ".join(filter(None, pair)) for pair in pairs]


def descriptions_of(classes: np.ndarray, given: Listed) -> list[str]:
    """The description that the user gave for each class, or ""."""
    descriptions = {spelling_key(cell_text(name)): text for name, text in given.items()}
    return [descriptions.get(spelling_key(cell_text(name)), "") for name in classes]


def words_of(name: Any) -> str:
    """A class's name as plain words, as in "card not working", or "" if it is only a code."""
    if not isinstance(name, str):
        return ""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name)
    words = " ".join(spaced.lower().split())
    return words if _WORD.search(words) and not _CODE.fullmatch(words) else ""
