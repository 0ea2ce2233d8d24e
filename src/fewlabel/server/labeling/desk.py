"""What the labeling page can see and do."""

import io
from contextlib import chdir, nullcontext
from functools import lru_cache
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
from fewlabel.report import Report
from fewlabel.report.report import JSON_FILE
from fewlabel.report.verdict import Verdict, verdict_of
from fewlabel.workflow.audit import answer_audit, ledger_of
from fewlabel.workflow.fit import fit_run
from fewlabel.workflow.label_store import LabelStore
from fewlabel.workflow.opened import OpenedRun
from fewlabel.workflow.suggest import labels_from_page, suggested_rows

_LONGEST_LABEL, _LONGEST_TEXT, _MOST_FIELDS = 200, 20_000, 200
_PICTURE_SIDE = 1024


@lru_cache(maxsize=1)
def _verdict(folder: Path, written: int) -> Verdict:
    return verdict_of(Report.read(folder).facts)


class Desk:
    """Not for several threads at once."""

    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size, self.store = folder.resolve(), size, LabelStore(folder)
        self.run = OpenedRun.of(self.folder)

    def _reopen(self) -> None:
        """A command in another terminal may have refitted or audited the run."""
        if not self.run.is_current():
            self.run = OpenedRun.of(self.folder)

    def status(self) -> dict[str, Any]:
        self._reopen()
        verdict = _verdict(self.folder, (self.folder / JSON_FILE).stat().st_mtime_ns)
        figures = [
            (each.title, each.value, each.interval) for each in (verdict.accuracy, verdict.gain)
        ]
        given = labels_from_page(self.run)
        classes = {spelling_key(text): text for text in map(cell_text, self.run.model.classes)}
        for text in given.values():
            if meaning_of(text, classes) not in ("", NONE_OF_THESE):
                classes.setdefault(spelling_key(text), text)
        return {
            "name": self.folder.name,
            "headline": verdict.headline + f". {verdict.meaning}" * verdict.uses_baseline,
            "figures": figures,
            "evidence": verdict.evidence,
            "is_open": verdict.case in ("open", "unknown"),
            "classes": list(classes.values()),
            "no_class": NONE_OF_THESE,
            "saved": len(given),
        }

    def rows(self, mode: str) -> list[dict[str, Any]]:
        """Each with the label that it has been given here, and with no model's guess."""
        self._reopen()
        given = labels_from_page(self.run)
        if mode == "audit":
            ledger = ledger_of(self.run)
            if len(rows := ledger.unanswered()) <= self.size / 5:
                rows = np.r_[rows, ledger.draw(self.size)]
            ledger.write(self.folder)
            # In a file that is sorted by class, the order would give labels away.
            rows = np.random.default_rng(0).permutation(rows)
        else:
            rows = suggested_rows(self.run, self.size, self.run.settings.seed, given)
        has_picture = self.run.dataset.inputs.images is not None
        return [
            {"row": row, "fields": self._fields(row), "has_picture": has_picture}
            | {"mark": str(self.run.fingerprints[row]), "label": given.get(row)}
            for row in rows.tolist()
        ]

    def label(self, row: int, mark: str, label: str | None) -> None:
        """`mark` proves that the row is still the one that the page shows."""
        self._reopen()
        if not (0 <= row < len(self.run.fingerprints) and mark == str(self.run.fingerprints[row])):
            raise FewLabelError("The run's rows have changed. Reload this page.")
        if label is not None:
            classes = {spelling_key(cell_text(name)) for name in self.run.model.classes}
            if len(label := label.strip()) > _LONGEST_LABEL:
                raise FewLabelError(f"A class may have up to {_LONGEST_LABEL} characters.")
            if not (key := meaning_of(label, classes)) or key in MARKERS - classes:
                raise FewLabelError(f"{quoted(label)} cannot be a class. Skip the row instead.")
        self.store.put(row, int(mark), self.run.model.schema.label, label)

    def judge(self) -> None:
        """Rewrite the verdict from the audit's rows that were labeled here."""
        self._reopen()
        given, ledger = labels_from_page(self.run), ledger_of(self.run)
        labels = {row: given[row] for row in ledger.drawn().tolist() if row in given}
        if not labels:
            raise FewLabelError("No row of the audit has a label yet.")
        answer_audit(self.run, Answers("this batch", labels))

    def refit(self) -> None:
        self._reopen()
        start = Path(self.run.request.folder)
        with chdir(start) if start.is_dir() else nullcontext():
            fit_run(self.run.request, self.folder)

    def picture(self, row: int) -> bytes | None:
        images = self.run.dataset.inputs.images or []
        picture = open_image(images[row], _PICTURE_SIDE) if row < len(images) else None
        if picture is None:
            return None
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        picture.save(encoded := io.BytesIO(), "PNG")
        return encoded.getvalue()

    def _fields(self, row: int) -> list[tuple[str, str]]:
        inputs, source = self.run.dataset.inputs, self.run.source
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
