"""The labels that were given on the labeling page. No fit ever changes this file."""

import json
from pathlib import Path

from filelock import BaseFileLock, FileLock

from fewlabel.core.atomic import new_file
from fewlabel.data.answers import FINGERPRINT, fingerprint_text
from fewlabel.data.questions import ROW

LABELS_FILE = "labels.jsonl"


class LabelStore:
    def __init__(self, run: Path) -> None:
        self.run = run.resolve()
        self.path = self.run / LABELS_FILE

    @property
    def has_labels(self) -> bool:
        return self.path.is_file() and bool(self.path.read_bytes().strip())

    def lock(self) -> BaseFileLock:
        """It lies beside the run, since a refit swaps the whole folder."""
        return FileLock(self.run.with_name(f".{self.run.name}.lock"))

    def put(self, row: int, fingerprint: int, label: str | None) -> None:
        """On the disk when this returns. None takes the row's label back."""
        mark = fingerprint_text(fingerprint)
        with self.lock():
            lines = self.path.read_text("utf-8-sig").split("\n") if self.path.exists() else []
            entries = [json.loads(line) for line in lines if line.strip()]
            kept = [each for each in entries if (each[ROW], each[FINGERPRINT]) != (row, mark)]
            if label is not None:
                kept.append({ROW: row, FINGERPRINT: mark, "label": label})
            with new_file(self.path, durable=True) as draft:
                draft.write_text("".join(f"{json.dumps(each)}\n" for each in kept), "utf-8")
