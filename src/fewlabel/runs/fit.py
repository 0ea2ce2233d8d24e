"""Makes a run folder."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.atomic import new_folder
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset, Source, write_rows
from fewlabel.data.pairs import Pairs
from fewlabel.estimators.clock import Clock
from fewlabel.estimators.fitting import fit_model
from fewlabel.estimators.job import Job
from fewlabel.estimators.model import Model
from fewlabel.estimators.saving import MODEL_FOLDER, is_model, is_vacant, save_model
from fewlabel.estimators.settings import Settings
from fewlabel.estimators.writing_model import WritingModel
from fewlabel.report import Report
from fewlabel.report.report import HTML_FILE, JSON_FILE
from fewlabel.runs.evaluate import TestSet

_PREDICTIONS = ("predictions.csv", "predictions.parquet")
_CHECKPOINTS = "fit-checkpoints"  # there only until a fit ends
_OWNED = (MODEL_FOLDER, _CHECKPOINTS, *_PREDICTIONS, HTML_FILE, JSON_FILE)
_CHECKSUM = "predictions_sha256"


@dataclass(frozen=True)
class Run:
    report: Report
    predictions: Path
    page: Path


def check_replaceable(out: Path) -> None:
    is_run = is_model(out / MODEL_FOLDER) and (out / JSON_FILE).is_file()
    is_begun = [name for name in _OWNED if (out / name).exists()] == [_CHECKPOINTS]
    if not (is_vacant(out) or is_run or is_begun):
        raise FewLabelError(
            f"{out} exists and is not a fewlabel run, so it is left alone. "
            "Name a new folder with --out."
        )


def fit_run(
    source: Source,
    dataset: Dataset | Pairs,
    settings: Settings,
    clock: Clock,
    out: Path,
    test: TestSet | None = None,
    resume: bool = False,
) -> Run:
    """Fit and write a run. An earlier run in `out` stays whole until the new one is."""
    check_replaceable(out)
    name = f"predictions{source.suffix}"
    # Entered first, so that a folder that cannot be written is known before the work is done.
    with new_folder(out, _OWNED) as draft:
        job = Job(settings, clock, source, out / _CHECKPOINTS, resume, has_test=test is not None)
        model, columns, report = _fitted(dataset, job, source.name)
        report = report.reassessed(test.assess(model)) if test else report
        save_model(model, settings, draft / MODEL_FOLDER)
        progress.notice(*write_rows(source, columns, draft / name).notes)
        report.facts[_CHECKSUM] = _checksum(draft / name)
        report.write(draft)
        check_replaceable(out)
        _rescue_edited_predictions(out, draft)
    return Run(report, out / name, out / HTML_FILE)


def _fitted(
    dataset: Dataset | Pairs, job: Job, name: str
) -> tuple[Model | WritingModel, dict[str, np.ndarray], Report]:
    if isinstance(dataset, Dataset):
        fit = fit_model(dataset, job, name)
        return fit.model, fit.model.columns(fit.predictions.keeping(dataset.labels)), fit.report
    from fewlabel.estimators.generating import fit_generator  # imports torch

    written = fit_generator(dataset, job, name)
    return written.model, written.outputs.columns, written.report


def _rescue_edited_predictions(earlier: Path, draft: Path) -> None:
    """People type new labels into that file, and a refit must not lose them."""
    for path in filter(Path.is_file, (earlier / name for name in _PREDICTIONS)):
        checksum = _checksum(path)
        if checksum.encode() not in (earlier / JSON_FILE).read_bytes():
            name = f"predictions-edited-{checksum[:8]}{path.suffix}"
            shutil.copy2(path, draft / name)
            progress.notice(f"{path} was edited, so it is kept as {name}.")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
