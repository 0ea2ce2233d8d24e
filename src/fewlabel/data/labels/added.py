"""Puts answers among the labels that the data has itself."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.io.source import Source
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.forms import class_key, label_cells
from fewlabel.data.labels.parsing import MARKERS, label_keys
from fewlabel.data.values.cells import as_text, cell_text, object_cells, python_values, spelling_key

NONE_OF_THESE = "none of these"
_NO_CLASS = {NONE_OF_THESE, "none-of-these", "none_of_these", "none of the above"}
_SKIPPED = {"?", "skip"}


def meaning_of(answer: str, classes: Collection[str]) -> str:
    """The answer's spelling key, NONE_OF_THESE, or "" for a skip. `classes` are keys too."""
    key = spelling_key(answer)
    if key in classes:
        return key
    key_of = class_key(classes)
    if same := next((known for known in classes if key_of(known) == key_of(answer)), None):
        return same
    return NONE_OF_THESE if key in _NO_CLASS else "" if key in _SKIPPED else key


@dataclass(frozen=True)
class Merged:
    """The data's own labels with the added ones.

    Attributes
    ----------
    sheet : Sheet
        Just the column of labels, for all rows.
    picked : list of int
        Added rows that a model may have chosen, and that are thus no random sample.
    foreign : list of int
        Rows that were answered with "none of these".
    """

    sheet: Sheet  # just the column of labels, for all rows
    picked: list[int]  # the added rows, except for the first labels of all
    foreign: list[int]
    notes: list[str]


def merged_labels(
    source: Source,
    label: str,
    all_answers: Sequence[Answers],
    unlabeled_value: str | None,
    listed_classes: Collection[str],
) -> Merged:
    """Add answers to the data's own labels, and refuse those that contradict another label."""
    first = source.sheets[0]
    cells, rest = label_cells(first, label), len(source) - len(first)
    values = python_values(cells) + [None] * rest
    blank = spelling_key(unlabeled_value or "")
    keys = label_keys(as_text(cells), unlabeled_value).tolist() + [""] * rest
    # An answer of a known class takes that class's own spelling and type.
    classes: dict[str, Any] = {spelling_key(name): name for name in listed_classes}
    classes |= {key: value for key, value in zip(keys, values, strict=True) if key}
    key_of = class_key(classes)
    added: list[int] = []
    foreign: list[int] = []
    new: dict[str, str] = {}
    notes, first_labels, had_labels = [], 0, any(keys)
    for answers in all_answers:
        if not (answers.yields or any(answers.labels.values())):
            raise FewLabelError(f"{answers.name} has no labels yet. Fill them in, and save it.")
        before, yielded = len(added) + len(foreign), 0
        for row, answer in answers.labels.items():
            key = meaning_of(answer, classes)
            if key in ("", blank) or key_of(key) == key_of(keys[row]):
                continue
            if key in MARKERS and key not in classes and unlabeled_value is None:
                raise FewLabelError(
                    f"{answers.name} has the label {quoted(answer)}, which could be a class or "
                    f"mean no label. Pass --unlabeled-value={answer!r} if it means no label, or "
                    "--unlabeled-value='' if it is a class."
                )
            if keys[row] and not answers.yields:
                raise FewLabelError(
                    f"{answers.name} labels row {row} {quoted(answer)}, but it is labeled "
                    f"{quoted(cell_text(values[row]) or NONE_OF_THESE)} already. Correct one."
                )
            if keys[row]:
                yielded += 1
            elif key == NONE_OF_THESE and key not in classes:
                keys[row] = key
                foreign.append(row)
            else:
                keys[row] = key
                values[row] = classes[key] if key in classes else new.setdefault(key, answer)
                added.append(row)
        # With neither labels nor names there was no model, so none picked the first labels.
        if not (first_labels or had_labels or listed_classes):
            first_labels = len(added)
        count = counted(len(added) + len(foreign) - before, "label")
        notes += [f"Added {count} from {answers.name}.", *answers.notes]
        if yielded:
            notes.append(f"Left out {yielded:,} of its labels, since those rows have other ones.")
    if foreign:
        notes.append(f"Took {counted(len(foreign), 'row')} as belonging to no class.")
    if new and classes:
        notes.append(f"New among the added labels: {listed(new.values())}. Check the spelling.")
    frame = object_cells(values).to_frame(label)
    marked = {row for answers in all_answers for row in answers.picked}
    picked = [row for at, row in enumerate(added) if at >= first_labels or row in marked]
    return Merged(replace(first, frame=frame), picked, foreign, notes)
