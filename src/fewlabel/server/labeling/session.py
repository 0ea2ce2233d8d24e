"""What the labeling page can see and do."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import quoted, shortened
from fewlabel.data import describe_row
from fewlabel.data.io.images import open_image
from fewlabel.data.labels.added import NONE_OF_THESE, meaning_of
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.parsing import MARKERS
from fewlabel.data.values.cells import as_text, cell_text, spelling_key
from fewlabel.report.verdict import verdict_of
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.on_files import fit_run

_LONGEST_LABEL, _LONGEST_TEXT, _MOST_FIELDS = 200, 20_000, 200
_PICTURE_SIDE = 1024


class LabelingSession:
    """Puts a run in the terms of the labeling page. Only `picture` may be called concurrently.

    Each request opens the run again, since a command in another terminal may have changed it.

    Parameters
    ----------
    path : Path
        The run folder.
    size : int
        The number of rows in a batch.
    """

    def __init__(self, path: Path, size: int) -> None:
        self.folder, self.size = RunFolder(path.resolve()), size
        self._open()

    def _open(self) -> Answers:
        """Bring `run` up to date, and return the labels that were given on the page."""
        self.run = self.folder.open()
        self.inputs = self.run.dataset.inputs
        return self.folder.labels.read(self.run)

    def status(self) -> dict[str, Any]:
        """Return the verdict, the classes and the number of labels given."""
        given, verdict = self._open().labels, verdict_of(self.run.report.facts)
        figures = [
            (each.title, each.value, each.interval) for each in (verdict.accuracy, verdict.gain)
        ]
        classes = {spelling_key(text): text for text in map(cell_text, self.run.model.classes)}
        for text in given.values():
            if meaning_of(text, classes) not in ("", NONE_OF_THESE):
                classes.setdefault(spelling_key(text), text)
        return {
            "name": self.folder.path.name,
            "headline": verdict.headline
            + (f". {verdict.meaning}" if verdict.uses_baseline else ""),
            "figures": figures,
            "evidence": verdict.evidence,
            "is_open": verdict.case in ("open", "unknown"),
            "classes": list(classes.values()),
            "no_class": NONE_OF_THESE,
            "saved": len(given),
        }

    def rows(self, mode: str) -> list[dict[str, Any]]:
        """Return a batch to "audit" or to label, with any labels given here and no guesses."""
        given = self._open()
        if mode == "audit":
            with self.folder.editing() as run:
                rows = run.audit_state.unanswered() if run.audit_state else np.empty(0, int)
                if len(rows) <= self.size / 5:
                    rows = np.r_[rows, run.audit(self.size)]
            # In a file that is sorted by class, the order would give labels away.
            rows = np.random.default_rng(0).permutation(rows)
        else:
            self.run.add_labels(given)
            rows = self.run.suggest(self.size, self.run.options.seed)
        has_picture = self.inputs.images is not None
        return [
            {"row": row, "fields": self._fields(row), "has_picture": has_picture}
            | {"mark": str(self.run.record.fingerprints[row]), "label": given.labels.get(row)}
            for row in rows.tolist()
        ]

    def label(self, row: int, mark: str, label: str | None) -> None:
        """Store a row's label, or take it back. `mark` is the fingerprint of the row shown."""
        self.run = self.folder.open()
        fingerprints = self.run.record.fingerprints
        if not (0 <= row < len(fingerprints) and mark == str(fingerprints[row])):
            raise FewLabelError("The run's rows have changed. Reload this page.")
        if label is not None:
            classes = {spelling_key(cell_text(name)) for name in self.run.model.classes}
            if len(label := label.strip()) > _LONGEST_LABEL:
                raise FewLabelError(f"A class may have up to {_LONGEST_LABEL} characters.")
            if not (key := meaning_of(label, classes)) or key in MARKERS - classes:
                raise FewLabelError(f"{quoted(label)} cannot be a class. Skip the row instead.")
        self.folder.labels.put(row, int(mark), self.run.model.schema.label, label)

    def judge(self) -> None:
        """Rewrite the verdict from the audit's rows that were labeled here."""
        with self.folder.editing() as run:
            given = self.folder.labels.read(run).labels
            drawn = run.audit_state.drawn().tolist() if run.audit_state else []
            if not (labels := {row: given[row] for row in drawn if row in given}):
                raise FewLabelError("No row of the audit has a label yet.")
            run.add_answers(Answers("this batch", labels))

    def refit(self) -> None:
        """Repeat the run's fit on its files as they are now, with the labels given here."""
        fit_run(self.folder.read_options(), self.folder.path)

    def picture(self, row: int) -> bytes | None:
        """Return a row's picture as PNG, or None if it has none that can be read."""
        images = self.inputs.images or []
        picture = open_image(images[row], _PICTURE_SIDE) if row < len(images) else None
        if picture is None:
            return None
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        picture.save(encoded := io.BytesIO(), "PNG")
        return encoded.getvalue()

    def _fields(self, row: int) -> list[tuple[str, str]]:
        inputs, source = self.inputs, self.run.source
        if inputs.array is not None:
            return [("", describe_row(inputs, row))]
        columns = [column for column in inputs.schema.columns if column.role != "image"]
        fields = []
        for column in columns[:_MOST_FIELDS]:
            if column.role == "text":
                text = inputs.texts[column.name][row]
            else:
                text = as_text(source.whole.cells_or_blanks(column.name).iloc[[row]]).iloc[0]
            fields.append((column.name, shortened(text, _LONGEST_TEXT)))
        return fields
