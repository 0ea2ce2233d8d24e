"""Guesses: imperfect labels from rules, an LLM or an old system, matched to the classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.dataset import UNKNOWN_CLASS, UNLABELED, Dataset
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.labels.forms import label_cells
from fewlabel.data.labels.parsing import MARKERS, class_finder
from fewlabel.data.values.cells import as_text, map_distinct, object_cells, spelling_key


def guess_columns(sheet: Sheet, names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The columns of guesses as `sheet` spells them. `taken` are those of labels and inputs."""
    found = [sheet.require(name, "Name one of them with --guesses.") for name in names]
    if both := [name for name in taken if name in found]:
        raise FewLabelError(
            f"Column {quoted(both[0])} holds guesses, which are never labels or inputs. "
            "Name it with --guesses alone, and not with --label, --input or --role."
        )
    return list(dict.fromkeys(found))


def guesses_from_python(guesses: Any, size: int) -> Sheet:
    """The `guesses` given to `fit`: a value for each row, or a column for each source."""
    guesses = guesses.to_pandas() if hasattr(guesses, "to_pandas") else guesses
    if isinstance(guesses, pd.Series):
        guesses = guesses.to_frame("guesses" if guesses.name is None else guesses.name)
    if not isinstance(guesses, pd.DataFrame):
        values = np.asarray(guesses, dtype=object)
        if values.ndim == 1:
            guesses = object_cells(values.tolist()).to_frame("guesses")
        elif values.ndim == 2:
            guesses = pd.DataFrame(values, dtype=object).add_prefix("guesses ")
    if not isinstance(guesses, pd.DataFrame) or len(guesses) != size:
        raise FewLabelError(
            f"The guesses given to fit must have a value for each of the {size:,} rows, with None "
            "where there is none. To name columns of X, use FewLabelClassifier(guesses=...)."
        )
    frame = guesses.rename(columns=str).reset_index(drop=True)
    if not frame.columns.is_unique:
        raise FewLabelError("Two columns of guesses have the same name. Give each its own.")
    return Sheet(frame, "the guesses", range(size))


def with_guesses(
    dataset: Dataset, columns: Mapping[str, Sheet], rest: int | None, unlabeled_value: str = ""
) -> Dataset:
    """Add the guesses in these columns, each of which is given with its sheet."""
    guesses, notes = {}, []
    for name, sheet in columns.items():
        where = f"column {quoted(name)} of {sheet.name}"
        cells = label_cells(sheet, name)
        indices, remarks = matched_guesses(cells, dataset.classes, where, rest, unlabeled_value)
        guessed = counted(int((indices != UNLABELED).sum()), "guess", "guesses")
        notes += [f"Read {guessed} from {where}.", *remarks]
        guesses[name.strip()] = indices
    return replace(dataset, guesses=guesses, notes=[*dataset.notes, *notes])


def matched_guesses(
    cells: pd.Series,
    classes: np.ndarray,
    where: str,
    rest: int | None = None,
    unlabeled_value: str = "",
) -> tuple[np.ndarray, list[str]]:
    """For each cell an index into `classes`, or UNLABELED where it abstains; and notes.

    A value that names no class abstains, unless there is a `rest` class for all other rows.
    """
    find, blanks = class_finder(classes), {"", spelling_key(unlabeled_value)}

    def index_of(text: str) -> int:
        key, index = spelling_key(text), find(text)
        return UNLABELED if key in blanks or (index == UNKNOWN_CLASS and key in MARKERS) else index

    text = as_text(cells)
    indices = map_distinct(text, index_of).astype(np.int64)
    if not (is_unknown := indices == UNKNOWN_CLASS).any():
        return indices, []
    unknown = listed(text[is_unknown].value_counts().index, 5)
    if not (indices >= 0).any():
        raise FewLabelError(
            f"No value in {where} names a class. It has {unknown}, and the classes are "
            f"{listed(classes)}. Spell the guesses like the labels, or list the classes with "
            "--classes."
        )
    count = counted(int(is_unknown.sum()), "guess", "guesses")
    if rest is None:
        note = f"Left out {count} in {where}, for naming no class: {unknown}."
    else:
        note = f"Took {count} in {where} to mean {quoted(classes[rest])}: {unknown}."
    return np.where(is_unknown, UNLABELED if rest is None else rest, indices), [note]
