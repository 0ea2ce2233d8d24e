"""Saves a run to a folder, and opens it again."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fewlabel.core import progress
from fewlabel.core.atomic import exclusive, new_file, recover
from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import checksum, folder_kind, is_vacant, output_folder
from fewlabel.core.wording import listed
from fewlabel.data import (
    Schema,
    Source,
    inputs_from_source,
    read_source,
    row_fingerprints,
    write_rows,
)
from fewlabel.data.io.writing import OWN_PREFIX
from fewlabel.data.labels.questions import with_whole_paths
from fewlabel.fitting.teachers.naming import stored_teachers, teacher_name
from fewlabel.model.saving import (
    MANIFEST,
    MODEL_FILES,
    MODEL_FOLDER,
    alone,
    disposable_files,
    is_model,
    load_model,
    save_model,
    write_model,
)
from fewlabel.report import Report
from fewlabel.report.places import InFolder
from fewlabel.report.report import HTML_FILE, JSON_FILE
from fewlabel.workflow.audit_state import AuditState
from fewlabel.workflow.batch_files import BATCH_FOLDER, read_batches, write_batches
from fewlabel.workflow.batches import Batch, LabeledRows
from fewlabel.workflow.label_store import LabelStore
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.record import RowRecord
from fewlabel.workflow.run import Run

CHECKPOINTS = "fit-checkpoints"  # there only until a fit ends
_FORMAT = 2
_KIND = "run"
_OPTIONS, _ROWS, _AUDIT = "fit.json", "rows.safetensors", "audit.json"
_DATA = "data.parquet"  # the rows, if they came from a DataFrame
_BASELINE, _REPLACED = "baseline", "replaced"
_PREDICTIONS = ("predictions.csv", "predictions.parquet")
_RESULTS = (_OPTIONS, _ROWS, *_PREDICTIONS, HTML_FILE, JSON_FILE)
_MODELS = [
    f"{m}/{name}" for m in (MODEL_FOLDER, _BASELINE, _REPLACED) for name in ("", *MODEL_FILES)
]
_BATCHES = (f"{BATCH_FOLDER}/", f"{BATCH_FOLDER}/*")
_CHECKSUM = "predictions_sha256"


class RunFolder:
    """The folder that stores a `Run`. It is replaced whole, and loses nothing of the user's.

    Parameters
    ----------
    path : Path
        The folder, which need not exist yet.

    Attributes
    ----------
    labels : LabelStore
        The labels from the labeling page, which outlast every fit.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.labels = path, LabelStore(path)
        self._run: Run | None = None
        self._written: dict[str, tuple[int, int] | None] = {}

    def open(self) -> Run:
        """Return the run as it is on disk now. A later call reads only what has changed."""
        try:
            changes = [self._has_changed(name) for name in (_OPTIONS, f"{MODEL_FOLDER}/{MANIFEST}")]
            if any(changes) or self._run is None:
                self._written.pop(_AUDIT, None)
                self._has_changed(JSON_FILE)
                self._run = self._read()
            if self._has_changed(JSON_FILE) and self._run.model:
                self._run.report = Report.read(self.path)
            if self._has_changed(_AUDIT):
                self._run.audit_state = self.read_audit()
        except BaseException:
            self._run = None
            raise
        return self._run

    @contextmanager
    def editing(self) -> Iterator[Run]:
        """Yield the run, and then save what has changed. Other writers wait until then."""
        with exclusive(self.path):
            run = self.open()
            model, audit = run.model, repr(run.audit_state)
            batches = self._own_batches(run)
            self._run = None  # After an error, it may be ahead of the disk.
            yield run
            if run.model is not model or self._own_batches(run) != batches:
                self.save(run)
                return
            if run.model:
                self.report(run).write(self.path)  # Even if only the folder's name changed.
            if run.audit_state and repr(run.audit_state) != audit:
                _write_audit(run.audit_state, self.path)
            self._run = run

    def save(self, run: Run) -> None:
        """Replace the folder's run with this one, which takes over labels that it never had."""
        known = {each for batch in run.batches for each in batch.fingerprints.values()}
        for batch in read_batches(self.path):
            if (unknown := batch.without(known)).labeled():
                run.batches = [*run.batches, unknown]
                progress.warn(f"{self.path} has labels from {batch.answers.name}. They are kept.")
        with self.replacing() as draft:
            self.write(run, draft)

    def write(self, run: Run, draft: Path) -> None:
        """Write all files of a run into the empty folder that `replacing` gave."""
        _write_options(run, draft)
        write_batches(self._own_batches(run), draft)
        if run.options.holds_data:
            write_rows(with_whole_paths(run.source, run.dataset.inputs), {}, draft / _DATA)
        if run.model:
            _write_fit(run, draft, self)

    def is_run(self) -> bool:
        """Return whether the folder holds a run, with or without a model."""
        return folder_kind(self.path) == _KIND or is_model(self.path / MODEL_FOLDER)

    def report(self, run: Run, test: Path | None = None, draft: Path | None = None) -> Report:
        """Return the run's report, with advice in terms of this folder.

        `test` is a test file that was just scored, and `draft` where the files are for now.
        """
        if test is None and run.options.test:
            test = run.options.path(run.options.test)
        found = (name for name in _PREDICTIONS if ((draft or self.path) / name).exists())
        file = next(found, _PREDICTIONS[0])
        return run.report.at(InFolder(self.path, file, test if test and test.exists() else None))

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder for `write`. An earlier run stays whole until this one is."""
        self.check_replaceable()
        weights = (f"{MODEL_FOLDER}/{name}" for name in disposable_files(self.path / MODEL_FOLDER))
        disposable = [f"{CHECKPOINTS}/*", _ROWS, *weights]
        owned, known = [*_RESULTS, *_MODELS, *_BATCHES], _format_1_checksums(self.path)
        with (
            ExitStack() as until_swapped,
            output_folder(self.path, _KIND, owned, disposable, known) as draft,
        ):
            yield draft
            self.check_replaceable()
            if (draft / _AUDIT).exists():  # Otherwise the earlier one stays, for a refit may match.
                disposable.append(_AUDIT)
            until_swapped.enter_context(self.labels.lock())  # A page may be adding one right now.

    def check_replaceable(self) -> None:
        """Refuse a folder that is no run. A damaged run passes, since a new fit is its cure."""
        recover(path := self.path)
        found = [name for name in (MODEL_FOLDER, CHECKPOINTS, *_RESULTS) if (path / name).exists()]
        is_run = folder_kind(path) == _KIND or (
            is_model(path / MODEL_FOLDER) and (JSON_FILE in found or _OPTIONS in found)
        )
        if not (is_vacant(path) or is_run or found == [CHECKPOINTS]):
            raise FewLabelError(
                f"{path} exists and is not a fewlabel run, so it is left alone. "
                "Name a new folder with --out."
            )

    def read_options(self) -> FitOptions:
        """Return the options of the fit, with paths that lead to its files from here.

        They start from the folder in which the fit ran. If the data is no longer there, that
        folder has moved together with the run, and is found relative to the run.
        """
        if not (path := self.path / _OPTIONS).is_file():
            raise FewLabelError(
                f"{self.path} holds a model but not its rows. "
                "Name a folder that `fewlabel fit` wrote."
            )
        try:
            content = json.loads(path.read_bytes())
            given = dict(content["options"])
            if isinstance(pool := given.get("unlabeled"), str):  # Format 1 had at most one.
                given["unlabeled"] = [pool] if pool else None
            given.setdefault("all_splits", content["format"] == 1)
            given["teachers"] = stored_teachers(given.get("teachers")) or None
            options = FitOptions(**given, is_stored=True)
            if options.holds_data:
                options = replace(options, data=str(self.path.resolve() / _DATA), unlabeled=None)
            # Format 1 does not say where it is, so the current folder stands in.
            moved = self.path.resolve() / content.get("folder_from_run", Path.cwd())
            starts = Path(options.folder).resolve(), moved.resolve()
            start = next((each for each in starts if (each / options.data).exists()), starts[0])
        except (ValueError, KeyError, TypeError):
            raise FewLabelError(f"{path} is damaged. Fit again.") from None
        return replace(options, folder="." if start == Path.cwd() else str(start))

    def read_batches(self) -> list[Batch]:
        """Return the labels that were added to the folder's run, except those from the page."""
        try:
            named_files = self.read_options().add_labels
        except (FewLabelError, OSError):
            named_files = None
        if not named_files:
            return read_batches(self.path)
        try:
            return self.open().batches
        except FewLabelError:
            progress.notice(f"The last fit had the labels of {listed(named_files)}. Name them too.")
            return []

    def input_files(self) -> list[Path]:
        """Return the files that the run was fitted on; none for a model without a run."""
        try:
            return self.read_options().files()
        except (FewLabelError, OSError):
            return []

    def read_audit(self) -> AuditState | None:
        """Return the audit of the folder's model. One of an earlier fit is no evidence on it."""
        if not ((path := self.path / _AUDIT).exists() and (self.path / _ROWS).exists()):
            return None
        try:
            content = json.loads(path.read_bytes())
            fit, version = content.pop("fit"), content.pop("format")
            state = AuditState.from_plain(content, version)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise FewLabelError(f"{path} is damaged or no audit's. Move it away.") from None
        return state if fit == _fit_id(self.path) else None

    def fit_id(self) -> str | None:
        """Return what tells the folder's fit from any other, or None if it has none."""
        return _fit_id(self.path) if (self.path / _ROWS).exists() else None

    def _has_changed(self, name: str) -> bool:
        status = (self.path / name).stat() if (self.path / name).exists() else None
        now = status and (status.st_ino, status.st_mtime_ns)
        earlier, self._written[name] = self._written.get(name, ()), now
        return now != earlier

    def _own_batches(self, run: Run) -> list[Batch]:
        """The page's labels have their own file, in which they can be taken back."""
        return [batch for batch in run.batches if batch.key != str(self.labels.path)]

    def _read(self) -> Run:
        if is_unfitted(self.path):
            return Run.start(self.read_options(), batches=read_batches(self.path))
        model, settings = load_model(self.path)
        options, report = self.read_options(), Report.read(self.path)
        # Format 1 holds both models, and the labeled rows' fingerprints, in model/.
        baseline, replaced = model.baseline_model, getattr(model, "replaced", None)
        if replaced:
            baseline = alone(model)
        elif report["baseline"] and not baseline:
            baseline, _ = load_model(self.path / _BASELINE)
            if report.facts.get("uses_baseline"):
                replaced, _ = load_model(self.path / _REPLACED)
        record = self._read_record(model.labeled_fingerprints)
        batches = read_batches(self.path)
        find = partial(self._find_source, options, model.schema, record, batches)
        run = Run(options, settings, alone(model), baseline, replaced, report, record, find)
        run.batches = batches
        if options.add_labels:
            with suppress(FewLabelError):  # Without its data, it can still predict and evaluate.
                self._recover_batches(run)
        return run

    def _recover_batches(self, run: Run) -> None:
        """Format 1 only names the files of added labels, but its record has what they said."""
        on_page = self.labels.read(run).labels
        for answers in run.task.added_labels(run):
            labels = {row: text for row, text in answers.labels.items() if row not in on_page}
            run.add_labels(replace(answers, labels=labels, yields=True))
        run.options = replace(run.options, add_labels=None)

    def _read_record(self, labeled: np.ndarray) -> RowRecord:
        if not (path := self.path / _ROWS).exists() and len(labeled):  # generation in format 1
            return RowRecord(labeled, np.zeros(len(labeled), np.int64))
        try:
            found = safetensors.numpy.load(path.read_bytes())
            foreign, picked = (found.get(n, np.empty(0)).tolist() for n in ("foreign", "picked"))
            labels = found["labels"].astype(int)
            return RowRecord(found["fingerprints"], labels, foreign, picked, found.get("sets"))
        except (safetensors.SafetensorError, KeyError, FileNotFoundError):
            raise FewLabelError(f"{path} is damaged or missing. Fit again.") from None

    def _find_source(
        self, options: FitOptions, schema: Schema, record: RowRecord, batches: list[Batch]
    ) -> Source:
        """The data itself or, if that is gone or has changed, its copy in the predictions."""
        data = options.path(options.data)

        def with_new_rows() -> Source:
            from_elsewhere = [batch for batch in batches if batch.new_rows]
            return LabeledRows(options.read_source(), options.label, from_elsewhere).source

        readers: list[Callable[[], Source]] = [options.read_source, partial(self._read_copy, data)]
        if any(batch.new_rows for batch in batches):
            readers.insert(0, with_new_rows)
        for read in readers:
            with suppress(FewLabelError):
                found = row_fingerprints(inputs_from_source(source := read(), schema))
                if np.array_equal(found, record.fingerprints):
                    return source
        raise FewLabelError(
            f"{data.absolute()} has moved or changed since {self.path} was fitted. "
            "Put it back as it was, or fit again."
        )

    def _read_copy(self, data: Path) -> Source:
        name = next((name for name in _PREDICTIONS if (self.path / name).exists()), _PREDICTIONS[0])
        source = read_source(self.path / name)
        sheet, pattern = source.sheets[0], rf"({OWN_PREFIX})?prediction(_\d+)?"
        added = [at for at, column in enumerate(sheet.columns) if re.fullmatch(pattern, column)]
        frame = sheet.frame.iloc[:, : max(added, default=None)]
        base = (data if data.is_dir() else data.parent).absolute()  # where pictures' paths start
        return replace(source, sheets=(replace(sheet, frame=frame, base=base),))


def is_unfitted(folder: Path) -> bool:
    """Return whether the folder holds a run that has no model yet."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return not json.loads((folder / _OPTIONS).read_bytes())["has_model"]
    return False


def _write_fit(run: Run, draft: Path, folder: RunFolder) -> None:
    own = save_model(run.model, run.settings, draft / MODEL_FOLDER)
    baseline = write_model(run.baseline, run.settings, draft / _BASELINE) if run.baseline else ""
    if run.replaced:
        own = write_model(run.replaced, run.settings, draft / _REPLACED)
    record = {
        "fingerprints": run.record.fingerprints,
        "labels": run.record.labels.astype(np.int32),
        "foreign": np.array(run.record.foreign, np.int64),
        "picked": np.array(run.record.picked, np.int64),
        "model": np.frombuffer(bytes.fromhex(own + baseline), np.uint8),  # for `_fit_id`
    }
    if run.record.sets is not None:
        record["sets"] = np.ascontiguousarray(run.record.sets)
    (draft / _ROWS).write_bytes(safetensors.numpy.save(record))
    if run.audit_state:
        _write_audit(run.audit_state, draft)
    written = write_rows(run.source, run.columns(), draft / f"predictions{run.source.suffix}")
    progress.notice(*written.notes)
    run.report.facts |= {_CHECKSUM: checksum(written.path), "columns": written.columns}
    folder.report(run, draft=draft).write(draft)


def _write_options(run: Run, folder: Path) -> None:
    start = Path(run.options.folder).resolve()
    teachers = [teacher_name(teacher) for teacher in run.options.teachers or ()]
    given = asdict(replace(run.options, folder=str(start), teachers=[*teachers] or None))
    del given["is_stored"]
    content: dict[str, Any] = {"format": _FORMAT, "options": given, "has_model": bool(run.model)}
    with suppress(ValueError):  # No relative path leads to another drive.
        content["folder_from_run"] = Path(os.path.relpath(start, folder.resolve())).as_posix()
    (folder / _OPTIONS).write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def _write_audit(state: AuditState, folder: Path) -> None:
    content = {"format": _FORMAT, "fit": _fit_id(folder)} | asdict(state)
    with new_file(folder / _AUDIT) as draft:
        draft.write_text(json.dumps(content) + "\n", "utf-8")


def _fit_id(folder: Path) -> str:
    """Equal for fits with the same rows, labels and fitted models."""
    return hashlib.sha256((folder / _ROWS).read_bytes()).hexdigest()[:16]


def _format_1_checksums(folder: Path) -> dict[str, list[str]]:
    """The one checksum that a run of format 1 has: that of its predictions."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        reported = json.loads((folder / JSON_FILE).read_bytes())[_CHECKSUM]
        return {name: [reported] for name in _PREDICTIONS}
    return {}
