"""The labels that were added to a run, in batches that outlast their files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import Inputs, Schema, Source, inputs_from_source, row_fingerprints
from fewlabel.data.labels.answers import NEW_ROW, Answers, answers_in, label_texts
from fewlabel.data.labels.questions import with_whole_paths
from fewlabel.data.values.cells import spelling_key

_ANCHORS = 100


@dataclass(frozen=True, eq=False)
class Batch:
    """The labels of one file or DataFrame. They follow their rows if the data is sorted or grows.

    Attributes
    ----------
    answers : Answers
        The labels, by the position that each row had when they were given.
    key : str
        The whole path of the file, by which it is recognized when it is named again.
    schema : Schema
        How the rows were read for their fingerprints. A later fit may use other columns.
    fingerprints : dict of int to int
        The fingerprint of the row at each of those positions.
    new_rows : Source or None
        The rows themselves, if they come from another file than the run's data.
    anchors : list of int
        Some fingerprints of the run's data. `new_rows` join only data that has one of them.
    """

    answers: Answers
    key: str
    schema: Schema
    fingerprints: dict[int, int]
    new_rows: Source | None = None
    anchors: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, given: Answers | Source, source: Source, inputs: Inputs) -> "Batch":
        """Make a batch of answers, or of filled-in rows, for `source` as read into `inputs`."""
        schema, present = inputs.schema, row_fingerprints(inputs)
        new_rows, anchors = None, []
        if isinstance(given, Answers):
            answers = given
        elif not (sheet := given.sheets[0]).find(NEW_ROW):
            answers = answers_in(sheet, source, inputs)
        else:
            texts = label_texts(sheet, schema.label)
            answers = Answers(sheet.name, dict(enumerate(texts)), list(sheet.notes))
            ours = {sheet.find(NEW_ROW), sheet.find(schema.label) or sheet.find("label")}
            sheet = replace(sheet, frame=sheet.frame.drop(columns=list(ours)), notes=[])
            new_inputs = inputs_from_source(given := replace(given, sheets=(sheet,)), schema)
            new_rows, anchors = (
                with_whole_paths(given, new_inputs),
                np.unique(present)[:_ANCHORS].tolist(),
            )
            present = row_fingerprints(new_inputs)
        fingerprints = {row: int(present[row]) for row in answers.labels}
        key = str(Path(answers.name).resolve())
        return cls(answers, key, schema, fingerprints, new_rows, anchors)

    def labeled(self) -> set[int]:
        """Return the fingerprints of the rows that were not left blank."""
        return {self.fingerprints[row] for row, text in self.answers.labels.items() if text}

    def without(self, fingerprints: set[int]) -> "Batch":
        """Return a copy that says nothing of the rows with these fingerprints."""
        rows = [row for row in self.answers.labels if self.fingerprints[row] not in fingerprints]
        answers = replace(self.answers, labels={row: self.answers.labels[row] for row in rows})
        return replace(self, answers=answers, fingerprints={r: self.fingerprints[r] for r in rows})

    def remembered(self) -> "Batch":
        """Return the batch as later fits use it: giving way to a label in the data itself."""
        return replace(self, answers=replace(self.answers, yields=True, notes=[]))


def combined(earlier: Sequence[Batch], later: Sequence[Batch]) -> list[Batch]:
    """Return both lists as one, in which the later labels correct the earlier.

    A file that is named again replaces its batch. If it shares no row with that, it is another
    round under the same name, and both stay.
    """
    batches, unplaced = [], list(later)
    for old in earlier:
        rivals = [new for new in later if _is_for(new, old.schema.label)]
        if again := next((new for new in rivals if _is_new_version(new, old)), None):
            if again in unplaced:
                batches.append(unplaced.pop(unplaced.index(again)))
            continue
        corrected = set().union(*(new.labeled() for new in rivals if not new.answers.yields))
        if (kept := old.without(corrected)).labeled():
            batches.append(kept)
    return batches + unplaced


def _is_for(batch: Batch, label: str) -> bool:
    return spelling_key(batch.schema.label) == spelling_key(label)


def _is_new_version(new: Batch, old: Batch) -> bool:
    if new.key != old.key:
        return False
    if new.answers.yields:  # The labeling page's file, which holds all its rounds.
        return True
    if new.schema != old.schema:  # Then their fingerprints cannot be compared.
        return not new.fingerprints.keys().isdisjoint(old.fingerprints)
    return not set(new.fingerprints.values()).isdisjoint(old.fingerprints.values())


class LabeledRows:
    """Finds the rows of batches in a source, and appends those that come from other files.

    Parameters
    ----------
    source : Source
    label : str
        The column of labels. Batches for another column are passed over.
    batches : iterable of Batch
    inputs : Inputs, optional
        `source` as already read, which saves reading it again.

    Attributes
    ----------
    source : Source
        The given rows, and then the appended ones.
    answers : list of Answers
        For each batch that has rows in `source`, its labels by their positions there.
    notes : list of str
        Sentences on labels whose rows were not found.
    """

    def __init__(
        self, source: Source, label: str, batches: Iterable[Batch], inputs: Inputs | None = None
    ) -> None:
        self.source = source
        self.answers: list[Answers] = []
        self.notes: list[str] = []
        self._known = [(inputs.schema, row_fingerprints(inputs))] if inputs else []
        for batch in batches:
            if _is_for(batch, label):
                self._add(batch)

    def _add(self, batch: Batch) -> None:
        given, present = batch.answers, self._fingerprints(batch.schema)
        wanted = np.array([batch.fingerprints[row] for row in given.labels], np.uint64)
        free: dict[int, list[int]] = {}  # by fingerprint, the rows that have no label from here yet
        for row in np.flatnonzero(np.isin(present, wanted)).tolist():
            free.setdefault(int(present[row]), []).append(row)
        labels, missing = {}, []
        for row, text in given.labels.items():
            if not text:
                continue
            if copies := free.get(batch.fingerprints[row]):
                labels[copies.pop(copies.index(row) if row in copies else 0)] = text
            elif copies is None:
                missing.append(row)
        anchors = np.array(batch.anchors, np.uint64)
        if missing and batch.new_rows and np.isin(anchors, present).any():
            labels |= {at: given.labels[row] for at, row in enumerate(missing, len(self.source))}
            self.source = self.source.extend(_rows_at(batch.new_rows, missing))
            more = np.array([batch.fingerprints[row] for row in missing], np.uint64)
            self._known = [(batch.schema, np.r_[present, more])]
        elif missing:
            count = counted(len(missing), "label")
            self.notes.append(f"Left out {count} of {given.name}, since no row has those inputs.")
        if labels or not given.yields:
            self.answers.append(replace(given, labels=labels))

    def _fingerprints(self, schema: Schema) -> np.ndarray:
        for known, fingerprints in self._known:
            if known == schema:
                return fingerprints
        try:
            fingerprints = row_fingerprints(inputs_from_source(self.source, schema))
        except FewLabelError:  # Other data, without those columns.
            fingerprints = np.empty(0, np.uint64)
        self._known.append((schema, fingerprints))
        return fingerprints


def _rows_at(source: Source, rows: list[int]) -> Source:
    sheet = source.sheets[0]
    frame = sheet.frame.iloc[rows].reset_index(drop=True)
    numbers = [sheet.row_numbers[row] for row in rows]
    return replace(
        source, sheets=(replace(sheet, frame=frame, row_numbers=numbers, own_index=None),)
    )
