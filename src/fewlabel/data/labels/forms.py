"""The forms that single labels take in files, and forms that are not single labels at all."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.io.sheet import Sheet
from fewlabel.data.labels.multilabel.forms import SEPARATORS, joined_by, written_list
from fewlabel.data.values import numeric
from fewlabel.data.values.cells import (
    as_text,
    holds_text,
    object_cells,
    python_values,
    spelling_key,
    tidy,
)

# Two-way answers, whose initials people type in either case.
_ANSWERS = (("yes", "no"), ("true", "false"), ("male", "female"), ("ja", "nein"))
_WRITTEN_LIST = re.compile(r"""\[(\s*["'].*["']\s*|np\..*|[-\d, ]*)\]""", re.DOTALL)


def label_cells(sheet: Sheet, name: str) -> pd.Series:
    """The column of labels, with a list of one as its item and an empty list as a blank."""
    cells = sheet.cells_or_blanks(name)
    if cells.dtype.kind in "iufb" or (holds_text(cells) and not cells.str.startswith("[").any()):
        return cells
    return object_cells([single_label(_parsed(value)) for value in python_values(cells)])


def single_label(value: Any) -> Any:
    """Unwrap a list of one label, as labeling tools write it. Longer lists stay lists."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, list | tuple | set):
        return value
    return list(value) if len(value) > 1 else next(iter(value), None)


def has_several(cells: pd.Series) -> bool:
    """Whether any cell is a list of several labels."""
    if cells.dtype.kind in "iufb" or (holds_text(cells) and not cells.str.startswith("[").any()):
        return False
    values = python_values(cells.dropna())
    return any(isinstance(single_label(_parsed(value)), list) for value in values)


def _parsed(value: Any) -> Any:
    """A list, if this is one as JSON or pandas writes it into a CSV cell."""
    if not (isinstance(value, str) and _WRITTEN_LIST.fullmatch(value)):
        return value
    if (items := written_list(value)) is None or "'" in value or '"' in value:
        return value if items is None else items
    if len(items) == 2 or not all(re.fullmatch(r"-?\d{1,15}", item) for item in items):
        return value  # Two bare numbers, as in [18, 30], more likely name a range.
    return [*map(int, items)]


def class_key(labels: Iterable[str]) -> Callable[[str], str]:
    """A function that gives equal keys to the spellings of one class.

    It is `spelling_key`, but also merges `Y`, `y` and `yes` if `labels` are two-way answers.
    """
    keys = set(map(spelling_key, labels)) - {""}
    for words in _ANSWERS:
        meanings = {form: word for word in words for form in (word, word[0], word[0].upper())}
        others = keys - set(meanings)
        has_both = len({meanings[key] for key in keys - others}) == 2
        # One more letter may stand for "unsure". More make it an alphabet, where case matters.
        if (has_both and sum(map(_is_letter, others)) <= 1) or (keys and not others):
            break
    else:
        return spelling_key
    return lambda text: meanings.get(key := spelling_key(text), key)


def _is_letter(key: str) -> bool:
    return len(key) == 1 and key.isalpha()


def joined_labels(labels: Collection[str]) -> Iterator[str]:
    """The labels that are several classes with any separator between them."""
    return (label for separator in SEPARATORS for label in joined_by(separator, labels))


def are_measurements(counts: Counter[str]) -> bool:
    """Whether labels with these counts are measured numbers, and not the codes of classes."""
    if len(counts) <= 10:
        return False
    values = numeric.best_reading(tidy(as_text(object_cells(list(counts)))))
    if not np.isfinite(values).all():
        return False
    repeats = counts.total() / len(counts)
    if (values % 1).any():
        return repeats < 2 or (len(counts) > 20 and repeats < 4)
    low, high = values.min(), values.max()
    is_dense = len(counts) >= 0.6 * (high - low + 1)
    is_quota = repeats > 1 and len(set(counts.values())) == 1
    # Codes count up from 0, 1 or 101, and a few labels leave gaps among them.
    if is_quota or (is_dense and low >= 0 and low % 100 <= 2):
        return False
    return repeats < 1.5 or (len(counts) > 20 and (repeats < 3 or is_dense))
