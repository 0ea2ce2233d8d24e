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
from fewlabel.data.labels.multilabel.files import SetReader, mark_of
from fewlabel.data.labels.parsing import MARKERS, class_finder
from fewlabel.data.values.cells import as_text, cell_text, map_distinct, object_cells, spelling_key

_QUOTES = " *`'\"“”"  # what an LLM may put around a class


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
        if dataset.is_multilabel:
            cells, separator = sheet.cells_or_blanks(name), dataset.schema.label_separator
            found, remarks = guessed_sets(cells, dataset.classes, where, separator)
            answered = ~np.isnan(found[:, 0])
        else:
            cells = label_cells(sheet, name)
            found, remarks = matched_guesses(cells, dataset.classes, where, rest, unlabeled_value)
            answered = found != UNLABELED
        notes += [
            f"Read {counted(int(answered.sum()), 'guess', 'guesses')} from {where}.",
            *remarks,
        ]
        if answered.any() and not answered[dataset.labels == UNLABELED].any():
            notes.append("All of those are on labeled rows, and only the others teach the model.")
        guesses[name.strip()] = found
    return replace(dataset, guesses=guesses, notes=[*dataset.notes, *notes])


def guessed_sets(
    cells: pd.Series, classes: np.ndarray, where: str, separator: str = ""
) -> tuple[np.ndarray, list[str]]:
    """For several labels a row: marks of shape (rows, classes), with NaN to abstain; and notes."""
    reader = SetReader("", (), separator, "", classes.tolist())
    rows = reader.cells(
        as_text(cells).reset_index(drop=True), where[0].upper() + where[1:], may_skip=True
    )
    truth, others = reader.truth(rows)
    if others and not truth[:, :-1].any():
        raise FewLabelError(
            f"No value in {where} names a label. It has {listed(others)}, and the labels are "
            f"{listed(classes)}. Spell the guesses like the labels, or list them with --classes."
        )
    marks = np.full((len(cells), len(classes)), np.nan, np.float32)
    marks[list(rows)] = truth[:, :-1]
    return marks, [f"Left out {listed(others)} in {where}, for naming no label."] if others else []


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
        if index == UNKNOWN_CLASS:
            index = find(text.strip(_QUOTES))
        return UNLABELED if key in blanks or (index == UNKNOWN_CLASS and key in MARKERS) else index

    text = as_text(cells)
    indices = map_distinct(text, index_of).astype(np.int64)
    if not (is_unknown := indices == UNKNOWN_CLASS).any():
        return indices, []
    sides = _no_and_yes(classes, rest)
    if sides and all(mark_of(each) in (0, 1) for each in text[indices != UNLABELED].unique()):
        marks = map_distinct(text[is_unknown], mark_of).astype(np.int64)
        indices[is_unknown] = np.array(sides)[marks]
        return indices, [f"Took {where} for yes or no, where yes is {quoted(classes[sides[1]])}."]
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
        note += " If one is a class that has no label yet, list all classes with --classes."
    else:
        note = f"Took {count} in {where} to mean {quoted(classes[rest])}: {unknown}."
    return np.where(is_unknown, UNLABELED if rest is None else rest, indices), [note]


def _no_and_yes(classes: np.ndarray, rest: int | None) -> tuple[int, int] | None:
    """The two classes that false and true stand for, if that is evident."""
    marks = [mark_of(cell_text(name)) for name in classes]
    if len(classes) == 2 and rest is not None:
        return (1 - rest, rest) if marks[1 - rest] == 0 else (rest, 1 - rest)
    return (marks.index(0), marks.index(1)) if marks in ([0, 1], [1, 0]) else None
