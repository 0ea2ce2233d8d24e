"""Stores a run's batches of added labels in its folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Schema, read_source, write_rows
from fewlabel.data.dataset import Column
from fewlabel.data.labels.answers import Answers, fingerprint_text
from fewlabel.workflow.batches import Batch

BATCH_FOLDER = "added-labels"
BATCH_FILE = f"{BATCH_FOLDER}/batches.json"


def write_batches(batches: Sequence[Batch], folder: Path) -> None:
    """Write the batches into the draft of a run folder."""
    if not batches:
        return
    (folder / BATCH_FOLDER).mkdir()
    entries = []
    for number, batch in enumerate(batches):
        labels = [
            {"row": row, "fingerprint": fingerprint_text(batch.fingerprints[row]), "label": text}
            for row, text in batch.answers.labels.items()
        ]
        entry: dict[str, Any] = {"name": batch.answers.name, "path": batch.key, "labels": labels}
        entry["schema"] = asdict(batch.schema)
        if batch.new_rows:
            write_rows(batch.new_rows, {}, _rows_file(folder, number))
            entry["anchors"] = list(map(fingerprint_text, batch.anchors))
            entry["separator"] = batch.new_rows.sheets[0].separator
        entries.append(entry)
    (folder / BATCH_FILE).write_text(json.dumps(entries, indent=1) + "\n", "utf-8")


def read_batches(folder: Path) -> list[Batch]:
    """Return the batches that `write_batches` left in a run folder."""
    if not (path := folder / BATCH_FILE).exists():
        return []
    try:
        entries = json.loads(path.read_bytes())
        return [_batch(entry, _rows_file(folder, number)) for number, entry in enumerate(entries)]
    except (ValueError, KeyError, TypeError):
        raise FewLabelError(
            f"{path.parent} is not as fewlabel wrote it. Mend it, or move it away."
        ) from None


def _rows_file(folder: Path, number: int) -> Path:
    return folder / BATCH_FOLDER / f"rows-{number}.parquet"


def _batch(entry: dict, rows_file: Path) -> Batch:
    labels = {int(each["row"]): str(each["label"]) for each in entry["labels"]}
    fingerprints = {int(each["row"]): int(each["fingerprint"][1:], 16) for each in entry["labels"]}
    columns = [Column(**column) for column in entry["schema"]["columns"]]
    schema = Schema(**entry["schema"] | {"columns": columns})
    batch = Batch(Answers(entry["name"], labels, yields=True), entry["path"], schema, fingerprints)
    if "anchors" not in entry:
        return batch
    rows = read_source(rows_file)
    # The separator of the filled-in file tells how its numbers are spelled.
    sheet = replace(rows.sheets[0], name=entry["name"], separator=entry["separator"])
    anchors = [int(text[1:], 16) for text in entry["anchors"]]
    return replace(batch, new_rows=replace(rows, sheets=(sheet,)), anchors=anchors)
