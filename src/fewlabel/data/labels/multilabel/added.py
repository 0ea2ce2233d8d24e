"""Puts answers among the labels that the data has itself, for several labels a row."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.multilabel.files import SetReader
from fewlabel.data.labels.multilabel.forms import set_text
from fewlabel.data.labels.multilabel.table import Rows
from fewlabel.data.values.cells import cell_text, spelling_key


def merged_sets(
    reader: SetReader, own: Rows, all_answers: Sequence[Answers]
) -> tuple[Rows, list[int], list[str]]:
    """All labeled rows, those of them that a model may have picked, and notes."""
    rows, picked, notes = dict(own), [], []
    for answers in all_answers:
        known = {*reader.known, *reader.columns, *_names(rows)}
        given = replace(reader, known=known).answered(answers)
        both = [row for row in given if row in rows]
        differing = [row for row in both if _keys(given[row].has) != _keys(rows[row].has)]
        if differing and not answers.yields:
            row = differing[0]
            raise FewLabelError(
                f"{answers.name} labels row {row} {quoted(answers.labels[row])}, but it is "
                f"labeled {quoted(set_text(rows[row].has))} already. Correct one."
            )
        added = {row: each for row, each in given.items() if row not in rows}
        # With neither labels nor names there was no model, so none picked the first labels.
        picked += [row for row in added if rows or reader.known or row in answers.picked]
        rows |= added
        notes += [f"Added {counted(len(added), 'label')} from {answers.name}.", *answers.notes]
        if count := len(differing):
            notes.append(f"Left out {count:,} of its labels, since those rows have other ones.")
        keys = _keys(known)
        if known and (new := sorted(n for n in _names(added) if spelling_key(n) not in keys)):
            notes.append(f"New among the added labels: {listed(new)}. Check the spelling.")
    return rows, picked, notes


def _names(rows: Rows) -> set[str]:
    return {name for given in rows.values() for name in given.has}


def _keys(names: Iterable[Any]) -> set[str]:
    return {spelling_key(cell_text(name)) for name in names}
