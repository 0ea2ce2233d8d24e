"""Replaces a run folder whole, without losing anything of the user's."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import checksum, folder_kind, is_vacant, output_folder
from fewlabel.data import Source, write_rows
from fewlabel.data.io.writing import Added
from fewlabel.model.saving import MODEL_FILES, MODEL_FOLDER, disposable_files, is_model
from fewlabel.report import Report
from fewlabel.report.report import HTML_FILE, JSON_FILE
from fewlabel.workflow.label_store import LabelStore
from fewlabel.workflow.opened import PREDICTION_FILES, ROWS_FILE
from fewlabel.workflow.request import REQUEST_FILE, Request

CHECKPOINTS = "fit-checkpoints"  # there only until a fit ends
_KIND = "run"
_RESULTS = (REQUEST_FILE, ROWS_FILE, *PREDICTION_FILES, HTML_FILE, JSON_FILE)
_OWNED = (*_RESULTS, *(f"{MODEL_FOLDER}/{name}" for name in MODEL_FILES))
_CHECKSUM = "predictions_sha256"


def check_replaceable(out: Path) -> None:
    """Refuse a folder that is no run. A damaged run passes, since a new fit is its cure."""
    found = [name for name in (MODEL_FOLDER, CHECKPOINTS, *_RESULTS) if (out / name).exists()]
    is_run = folder_kind(out) == _KIND or (
        is_model(out / MODEL_FOLDER) and (JSON_FILE in found or REQUEST_FILE in found)
    )
    is_begun = found == [CHECKPOINTS]
    if not (is_vacant(out) or is_run or is_begun):
        raise FewLabelError(
            f"{out} exists and is not a fewlabel run, so it is left alone. "
            "Name a new folder with --out."
        )


@contextmanager
def new_run(out: Path) -> Iterator[Path]:
    """Yield an empty folder. An earlier run in `out` stays whole until this one is."""
    check_replaceable(out)
    weights = (f"{MODEL_FOLDER}/{name}" for name in disposable_files(out / MODEL_FOLDER))
    disposable = (f"{CHECKPOINTS}/*", ROWS_FILE, *weights)
    with (
        ExitStack() as until_swapped,
        output_folder(out, _KIND, _OWNED, disposable, _reported_checksums(out)) as draft,
    ):
        yield draft
        check_replaceable(out)
        if (store := LabelStore(out)).path.exists():  # A page may be adding to it right now.
            until_swapped.enter_context(store.lock())


def write_results(source: Source, columns: Added, report: Report, draft: Path) -> str:
    """Gives the name of the predictions file."""
    name = f"predictions{source.suffix}"
    progress.notice(*write_rows(source, columns, draft / name).notes)
    report.facts[_CHECKSUM] = checksum(draft / name)
    report.write(draft)
    return name


def input_files(run: Path) -> list[Path]:
    """The files that a run was fitted on. Empty for a model that was saved from Python."""
    try:
        request = Request.read(run)
    except (FewLabelError, OSError):
        return []
    given = [request.data, request.test, request.classes]
    names = filter(None, [*given, *(request.unlabeled or []), *(request.add_labels or [])])
    # They are where they were, unless the whole project has moved.
    return [path if (path := Path(request.folder, n)).exists() else Path(n) for n in names]


def _reported_checksums(run: Path) -> dict[str, list[str]]:
    """The one checksum that a run of format 1 has: that of its predictions."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        reported = json.loads((run / JSON_FILE).read_bytes())[_CHECKSUM]
        return {name: [reported] for name in PREDICTION_FILES}
    return {}
