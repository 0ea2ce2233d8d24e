"""The labels that were given on the labeling page. No fit ever changes this file."""

import json
from contextlib import AbstractContextManager
from pathlib import Path

from fewlabel.core.atomic import locked, new_file
from fewlabel.core.errors import FewLabelError
from fewlabel.data.labels.answers import (
    COLUMN,
    FINGERPRINT,
    ROW,
    Answers,
    fingerprint_text,
    read_answers,
)
from fewlabel.data.values.cells import spelling_key
from fewlabel.workflow.run import Run

LABELS_FILE = "labels.jsonl"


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
        return any(key[2] == spelling_key(column) for key in self._entries())

    def read(self, run: Run) -> Answers:
        """Return the labels for the rows and the label column of `run`."""
        if not self.has_labels_for(run.schema.label):
            return Answers(str(self.path), {}, yields=True)
        return read_answers(self.path, run.source, run.dataset.inputs, run.record.fingerprints)

    def lock(self) -> AbstractContextManager[None]:
        """Keep other processes from changing the file."""
        return locked(self.run, "labels")

    def put(self, row: int, fingerprint: int, column: str, label: str | None) -> None:
        """Store a row's label, on the disk itself. None takes the label back."""
        entry = {
            ROW: row,
            FINGERPRINT: fingerprint_text(fingerprint),
            COLUMN: column,
            "label": label,
        }
        with self.lock():
            entries = self._entries() | {_key(entry): entry}
            lines = [f"{json.dumps(each)}\n" for each in entries.values() if each.get("label")]
            with new_file(self.path, durable=True) as draft:
                draft.write_text("".join(lines), "utf-8")

    def _entries(self) -> dict[tuple, dict]:
        try:
            lines = self.path.read_text("utf-8-sig").split("\n") if self.path.is_file() else []
            return {_key(entry): entry for entry in map(json.loads, filter(str.strip, lines))}
        except (ValueError, KeyError, TypeError):
            raise FewLabelError(
                f"{self.path} is not as the labeling page wrote it. Mend it, or move it away."
            ) from None


def _key(entry: dict) -> tuple:
    return entry[ROW], entry[FINGERPRINT], spelling_key(entry[COLUMN])
