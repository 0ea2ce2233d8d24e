"""The labels that were given on the labeling page. No fit ever changes this file."""

import json
from contextlib import AbstractContextManager
from pathlib import Path

from fewlabel.core.atomic import locked, new_file
from fewlabel.core.errors import FewLabelError
from fewlabel.data.labels.answers import COLUMN, FINGERPRINT, ROW, fingerprint_text
from fewlabel.data.values.cells import spelling_key

LABELS_FILE = "labels.jsonl"


class LabelStore:
    def __init__(self, run: Path) -> None:
        self.run = run.resolve()
        self.path = self.run / LABELS_FILE

    def has_labels_for(self, column: str) -> bool:
        return any(key[2] == spelling_key(column) for key in self._entries())

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.run, "labels")

    def put(self, row: int, fingerprint: int, column: str, label: str | None) -> None:
        """On the disk when this returns. None takes the row's label back."""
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
