"""The labels that were given on the labeling page. No fit ever changes this file."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.atomic import LABELS_LOCK, locked, new_file, recover
from fewlabel.core.errors import FewLabelError
from fewlabel.data.labels.answers import (
    COLUMN,
    FINGERPRINT,
    PICKED,
    ROW,
    Answers,
    fingerprint_text,
    read_answers,
    row_with,
)
from fewlabel.data.values.cells import spelling_key
from fewlabel.workflow.run import Run

LABELS_FILE = "labels.jsonl"
Entry = dict[str, Any]  # a line of the file


class LabelStore:
    """The file labels.jsonl, with a line for each row that was labeled on the page.

    Parameters
    ----------
    run : Path
        The run folder.
    """

    def __init__(self, run: Path) -> None:
        self.run = run.resolve()
        self.path = self.run / LABELS_FILE

    def has_labels_for(self, column: str) -> bool:
        """Return whether any label is for this column of labels."""
        return any(_is_for(entry, column) for entry in self.entries())

    def read(self, run: Run) -> Answers:
        """Return the labels for the rows and the label column of `run`."""
        if not self.has_labels_for(run.schema.label):
            return Answers(str(self.path), {}, yields=True)
        return read_answers(self.path, run.source, run.dataset.inputs, run.record.fingerprints)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other processes from changing the file, and from swapping its folder."""
        recover(self.run)
        with locked(self.run, LABELS_LOCK):
            yield

    def entries(self) -> list[Entry]:
        """Return the lines of the file, oldest first."""
        try:
            lines = self.path.read_text("utf-8-sig").split("\n") if self.path.is_file() else []
            entries = list(map(json.loads, filter(str.strip, lines)))
            if not all({ROW, FINGERPRINT, COLUMN} <= entry.keys() for entry in entries):
                raise KeyError
        except (ValueError, KeyError, AttributeError):
            raise FewLabelError(
                f"{self.path} is not as the labeling page wrote it. Mend it, or move it away."
            ) from None
        return [entry for entry in entries if entry.get("label")]

    def write(self, entries: list[Entry]) -> None:
        """Replace the file, on the disk itself. Hold `lock` from before `entries` until after."""
        with new_file(self.path, durable=True) as draft:
            draft.write_text("".join(f"{json.dumps(each)}\n" for each in entries), "utf-8")


class GivenLabels:
    """The labels of a store for one set of rows, by position. Changes are written at once.

    Labels for other rows or another column stay in the file as they are.

    Parameters
    ----------
    store : LabelStore
    column : str
        The column of labels.
    fingerprints : ndarray of shape (rows,)
    """

    def __init__(self, store: LabelStore, column: str, fingerprints: np.ndarray) -> None:
        self.store, self.column, self.fingerprints = store, column, fingerprints
        self._own: dict[int, Entry] = {}
        self._others: list[Entry] = []
        self._version: tuple | None = None

    def labels(self) -> dict[int, str]:
        """Return each row's label as the file has it now, oldest first."""
        if self._version != self._stat():
            with self.store.lock():
                self._version = None
                version, self._own, self._others = self._stat(), {}, []
                for entry in self.store.entries():
                    row = None
                    with suppress(ValueError, TypeError, OverflowError):  # A fit names the fault.
                        row = row_with(entry[FINGERPRINT], int(entry[ROW]), self.fingerprints)
                    if row is None or not _is_for(entry, self.column):
                        self._others.append(entry)
                    else:
                        self._own[row] = entry
                self._version = version
        return {row: str(entry["label"]) for row, entry in self._own.items()}

    def by_fingerprint(self) -> dict[str, str]:
        """Return `labels` by each row's fingerprint, as it is stored."""
        return {self._own[row][FINGERPRINT]: label for row, label in self.labels().items()}

    def put(self, row: int, label: str | None, previous: str | None, picked: bool = False) -> bool:
        """Store a label, or with None remove it, if the row still has the `previous` one.

        Return whether it had. `picked` says that a model chose the row.
        """
        with self.store.lock():
            if self.labels().get(row) != previous:
                return False
            own, mark = dict(self._own), fingerprint_text(int(self.fingerprints[row]))
            entry = own.pop(row, {ROW: row, FINGERPRINT: mark, COLUMN: self.column, PICKED: picked})
            self._write(own | {row: entry | {"label": label}} if label else own)
        return True

    def rewrite(self, changed: Callable[[str], str]) -> None:
        """Give each row the `changed` form of its label."""
        with self.store.lock():
            labels = self.labels().items()
            self._write({row: self._own[row] | {"label": changed(text)} for row, text in labels})

    def _write(self, own: dict[int, Entry]) -> None:
        self.store.write([*self._others, *own.values()])
        self._own, self._version = own, self._stat()

    def _stat(self) -> tuple:
        try:
            status = self.store.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size


def _is_for(entry: Entry, column: str) -> bool:
    return spelling_key(str(entry[COLUMN])) == spelling_key(column)
