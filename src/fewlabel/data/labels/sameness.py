"""Whether a cell still says what the data's does, after a spreadsheet or pandas has saved it."""

import json
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fewlabel.data.dataset import ImageSource
from fewlabel.data.io.images import image_fingerprint
from fewlabel.data.values.cells import GAP_SPELLINGS, cell_text, spelling_key

_NUMBER = re.compile(r"[^\w.,-]*(-?[\d.,]*\d(e[-+]?\d+)?)\W*")
_NEGATIVE = re.compile(r"[^\w(]{0,2}\(([^()]{1,40})\)|([^-]{1,40})-")  # as accountants write it
_TIME = re.compile(r"(\d{1,9}):(\d\d)(?::(\d\d))?")
_UNSAVED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffd-\uffff]")  # A workbook cannot hold these.


def is_same_cell(saved: Any, original: Any) -> bool:
    """Whether a cell that was saved again still has the original's value.

    A gap passes for anything, since pandas blanks a text such as NA.
    """
    first, second = (spelling_key(_UNSAVED.sub("", cell_text(v))) for v in (saved, original))
    if first == second or first in GAP_SPELLINGS:
        return True
    # A spreadsheet saves a long number as 1.23E+11.
    rounding = 5e-3 if "e+" in first else 2e-6
    return any(
        a.shape == b.shape and np.allclose(a, b, rounding, 1e-10, equal_nan=True)
        for a in _readings(first)
        for b in _readings(second)
    )


def is_same_picture(saved: Any, picture: ImageSource) -> bool:
    """Whether a saved cell, which holds bytes or a path, stands for this picture."""
    saved = (saved.get("bytes") or saved.get("path")) if isinstance(saved, dict) else saved
    if isinstance(saved, bytes):
        return image_fingerprint(saved) == image_fingerprint(picture)
    path = PurePosixPath(cell_text(saved).strip().replace("\\", "/"))
    if not isinstance(picture, Path):
        return path.stem in ("", image_fingerprint(picture).hex())
    if not Path(path).is_absolute():
        return picture.parts[len(picture.parts) - len(path.parts) :] == path.parts
    if Path(path).is_file():
        return image_fingerprint(Path(path)) == image_fingerprint(picture)
    return path.name == picture.name


def _readings(text: str) -> list[np.ndarray]:
    """As a list of numbers, a time, or a number with either decimal mark and in either scale."""
    readings = []
    if time := _TIME.fullmatch(text):
        return [np.array([int(part or 0) for part in time.groups()], float)]
    if negative := _NEGATIVE.fullmatch(text):
        return [-reading for reading in _readings(negative[1] or negative[2])]
    if text.startswith("["):
        with suppress(ValueError, TypeError):
            readings.append(np.array(json.loads(text), float))
    elif len(text) < 40 and (match := _NUMBER.fullmatch(text.replace(" ", ""))):
        for grouping, mark in (",.", ".,"):
            with suppress(ValueError):
                readings.append(np.array(float(match[1].replace(grouping, "").replace(mark, "."))))
    return readings + [reading / 100 for reading in readings if text.endswith("%")]
