"""Makes a run folder."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.core import processes, progress
from fewlabel.core.atomic import recover
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data import Dataset, Source, dataset_from_source, row_fingerprints
from fewlabel.data.io.source import read_held_out, read_test_source
from fewlabel.data.io.writing import Added
from fewlabel.data.labels.stated_shares import with_shares
from fewlabel.data.pairs import Pairs, pairs_from_source
from fewlabel.fit.config import FitConfig
from fewlabel.fit.context import FitContext
from fewlabel.fit.time_budget import TimeBudget
from fewlabel.model.model import Model
from fewlabel.model.saving import MODEL_FOLDER, save_model
from fewlabel.model.seq2seq import Seq2SeqModel
from fewlabel.report import Report
from fewlabel.report.report import HTML_FILE
from fewlabel.workflow.audit import with_standing_audit
from fewlabel.workflow.evaluate import TestSet
from fewlabel.workflow.fitting import fit_model
from fewlabel.workflow.folder import CHECKPOINTS, check_replaceable, new_run, write_results
from fewlabel.workflow.label_store import LabelStore
from fewlabel.workflow.opened import write_row_record
from fewlabel.workflow.request import Request


@dataclass(frozen=True)
class Run:
    report: Report
    predictions: Path
    page: Path


def fit_run(
    request: Request, out: Path, resume: bool = False, started: float | None = None
) -> Run | None:
    """`started` is when a time limit began to run. Only the first process writes a run."""
    settings = request.settings()
    clock = TimeBudget(settings.time_limit, started)
    recover(out)
    check_replaceable(out)
    reading = time.monotonic()
    source = request.source()
    dataset = _dataset(request, settings, source, out)
    test = _test_set(request, dataset)
    clock.reserve(time.monotonic() - reading)  # It takes about as long.
    context = FitContext(
        settings, clock, source, out / CHECKPOINTS, resume, len(test.truth) if test else 0
    )
    if processes.is_helper():
        _fitted(dataset, context, source.name)
        return None

    # Entered first, so that a folder that cannot be written is known before the work is done.
    with new_run(out) as draft:
        model, columns, report = _fitted(dataset, context, source.name)
        report = (
            report.reassessed(test.assess(model, row_fingerprints(dataset.inputs)))
            if test
            else report
        )
        save_model(model, settings, draft / MODEL_FOLDER)
        request.write(draft)
        if isinstance(dataset, Dataset):
            write_row_record(dataset, draft)
        name = write_results(source, columns, report, draft)
    if isinstance(dataset, Dataset) and test is None:
        report = with_standing_audit(out) or report
    return Run(report, out / name, out / HTML_FILE)


def _fitted(
    dataset: Dataset | Pairs, context: FitContext, name: str
) -> tuple[Model | Seq2SeqModel, Added, Report]:
    if isinstance(dataset, Dataset):
        fit = fit_model(dataset, context, name)
        return fit.model, fit.model.columns(fit.predictions.keeping(dataset)), fit.report
    from fewlabel.fit.generation import fit_generator  # imports torch

    written = fit_generator(dataset, context, name)
    return written.model, written.outputs.columns, written.report


def _test_set(request: Request, dataset: Dataset | Pairs) -> TestSet | None:
    """The rows of --test, or else the held-out split of a folder that has one."""
    schema, classes = dataset.inputs.schema, getattr(dataset, "classes", None)
    read = read_test_source if request.test else read_held_out
    source = read(Path(request.test or request.data), schema.label, request.encoding)
    return None if source is None else TestSet.of(source, schema, classes, request.unlabeled_value)


def _dataset(request: Request, settings: FitConfig, source: Source, out: Path) -> Dataset | Pairs:
    names = ("label", "group", "unlabeled_value", "roles")
    columns: dict[str, Any] = {name: getattr(request, name) for name in names}
    columns["inputs"] = request.inputs or source.default_inputs
    if request.task == "generate":
        return pairs_from_source(source, **columns)
    answers = [Path(path) for path in request.add_labels or []]
    store, given = LabelStore(out), {path.resolve() for path in answers}
    with suppress(FewLabelError, OSError):
        earlier = Request.read(out)
        if dropped := [
            p for p in earlier.add_labels or [] if Path(earlier.folder, p).resolve() not in given
        ]:
            progress.notice(
                f"The last fit had the labels of {listed(dropped)}, and this one does not."
            )
    if store.has_labels_for(request.label) and store.path not in given:
        answers.append(out / store.path.name)
    dataset = dataset_from_source(
        source, **columns, classes=settings.classes, answers=answers, positive=settings.positive
    )
    return with_shares(dataset, settings.shares)
