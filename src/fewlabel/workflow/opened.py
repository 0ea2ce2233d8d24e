"""A run with the rows that it was fitted on."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from fewlabel.core.errors import FewLabelError
from fewlabel.data import (
    UNLABELED,
    Dataset,
    Source,
    inputs_from_source,
    read_source,
    row_fingerprints,
)
from fewlabel.fit.config import FitConfig
from fewlabel.model.model import Model
from fewlabel.model.predictions import Predictions
from fewlabel.model.saving import MANIFEST, MODEL_FOLDER, load_model
from fewlabel.workflow.request import REQUEST_FILE, Request

ROWS_FILE = "rows.safetensors"
PREDICTION_FILES = ("predictions.csv", "predictions.parquet")


def write_row_record(dataset: Dataset, run: Path) -> None:
    """With the checksum of the model as fitted, so that the record tells one fit from another."""
    checksum = json.loads((run / MODEL_FOLDER / MANIFEST).read_bytes())["arrays_sha256"]
    record = {
        "fingerprints": row_fingerprints(dataset.inputs),
        "labels": dataset.labels.astype(np.int32),
        "model": np.frombuffer(bytes.fromhex(checksum), np.uint8),
        "foreign": np.array(dataset.foreign, np.int64),
    }
    (run / ROWS_FILE).write_bytes(safetensors.numpy.save(record))


@dataclass(frozen=True)
class OpenedRun:
    folder: Path
    request: Request
    model: Model
    settings: FitConfig
    source: Source
    dataset: Dataset  # with the labels that the fit had
    fingerprints: np.ndarray
    identity: str
    written: int  # when its model was

    @classmethod
    def of(cls, folder: Path) -> "OpenedRun":
        model, settings = load_model(folder)
        if not isinstance(model, Model):
            raise FewLabelError(f"{folder} writes texts, and this command is for classifiers.")
        if not (folder / REQUEST_FILE).is_file():
            raise FewLabelError(
                f"{folder} holds a model but not its rows. Name a folder that `fewlabel fit` wrote."
            )
        request, record = Request.read(folder), _record(folder)
        for source in _likely_sources(request, folder):
            with suppress(FewLabelError):
                inputs = inputs_from_source(source, model.schema)
                if np.array_equal(row_fingerprints(inputs), record["fingerprints"]):
                    break
        else:
            raise FewLabelError(
                f"{Path(request.folder, request.data)} has moved or changed since {folder} was "
                "fitted. Put it back as it was, or fit again."
            )
        labels, foreign = record["labels"].astype(np.int64), record["foreign"].tolist()
        dataset = Dataset(inputs, labels, model.classes, foreign=foreign)
        rows = source, dataset, record["fingerprints"]
        return cls(folder, request, model, settings, *rows, identity_of(folder), _written(folder))

    def is_current(self) -> bool:
        return self.written == _written(self.folder)

    @cached_property
    def predictions(self) -> Predictions:
        return self.model.predict(self.dataset.inputs)

    @cached_property
    def untrained(self) -> np.ndarray:
        """The readable rows whose label the model has never seen, not even on a copy."""
        is_copy = np.isin(self.fingerprints, self.model.labeled_fingerprints)
        is_new = (self.dataset.labels == UNLABELED) & ~is_copy
        return np.flatnonzero(is_new & self.predictions.readable)


def fingerprints_of(run: Path) -> np.ndarray:
    return _record(run)["fingerprints"] if (run / ROWS_FILE).exists() else np.empty(0, np.uint64)


def _record(run: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load((run / ROWS_FILE).read_bytes())
    except safetensors.SafetensorError:
        raise FewLabelError(f"{run / ROWS_FILE} is damaged. Fit again.") from None


def identity_of(run: Path) -> str:
    return hashlib.sha256((run / ROWS_FILE).read_bytes()).hexdigest()[:16]


def _written(run: Path) -> int:
    return (run / MODEL_FOLDER / MANIFEST).stat().st_mtime_ns


def _likely_sources(request: Request, run: Path) -> Iterator[Source]:
    """The data where it was, where it is if all moved together, and its copy in the predictions."""
    for start in (Path(request.folder), Path()):
        with suppress(FewLabelError):
            yield request.source(start)
        with suppress(FewLabelError):
            yield request.source(start, split=None)  # as format 1 read a folder with splits
    data = Path(request.folder, request.data)
    base = data if data.is_dir() else data.parent  # where the copy's image paths start
    for name in PREDICTION_FILES:
        with suppress(FewLabelError):
            source = read_source(run / name)
            sheet = source.sheets[0]
            frame = sheet.frame.iloc[:, :-3]  # without what the fit added
            yield replace(source, sheets=(replace(sheet, frame=frame, base=base),))
