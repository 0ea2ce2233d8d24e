"""Replaces a run folder whole, without losing anything of the user's."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fewlabel.core import progress
from fewlabel.core.atomic import new_folder
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Source, write_rows
from fewlabel.data.writing import Added
from fewlabel.estimators.saving import MODEL_FOLDER, is_model, is_vacant
from fewlabel.report import Report
from fewlabel.report.report import HTML_FILE, JSON_FILE
from fewlabel.runs.label_store import LabelStore
from fewlabel.runs.opened import PREDICTION_FILES, ROWS_FILE
from fewlabel.runs.request import REQUEST_FILE

CHECKPOINTS = "fit-checkpoints"  # there only until a fit ends
_OWNED = (
    *(MODEL_FOLDER, CHECKPOINTS, REQUEST_FILE, ROWS_FILE),
    *(*PREDICTION_FILES, HTML_FILE, JSON_FILE),
)
_CHECKSUM = "predictions_sha256"


def check_replaceable(out: Path) -> None:
    is_run = is_model(out / MODEL_FOLDER) and (out / JSON_FILE).is_file()
    is_begun = [name for name in _OWNED if (out / name).exists()] == [CHECKPOINTS]
    if not (is_vacant(out) or is_run or is_begun):
        raise FewLabelError(
            f"{out} exists and is not a fewlabel run, so it is left alone. "
            "Name a new folder with --out."
        )


@contextmanager
def new_run(out: Path) -> Iterator[Path]:
    """Yield an empty folder. An earlier run in `out` stays whole until this one is."""
    check_replaceable(out)
    with ExitStack() as until_swapped, new_folder(out, _OWNED) as draft:
        yield draft
        check_replaceable(out)
        _rescue_edited_predictions(out, draft)
        if (store := LabelStore(out)).path.exists():  # A page may be adding to it right now.
            until_swapped.enter_context(store.lock())


def write_results(source: Source, columns: Added, report: Report, draft: Path) -> str:
    """Gives the name of the predictions file."""
    name = f"predictions{source.suffix}"
    progress.notice(*write_rows(source, columns, draft / name).notes)
    report.facts[_CHECKSUM] = _checksum(draft / name)
    report.write(draft)
    return name


def _rescue_edited_predictions(earlier: Path, draft: Path) -> None:
    """People type new labels into that file, and a refit must not lose them."""
    for path in filter(Path.is_file, (earlier / name for name in PREDICTION_FILES)):
        checksum = _checksum(path)
        if checksum.encode() not in (earlier / JSON_FILE).read_bytes():
            name = f"predictions-edited-{checksum[:8]}{path.suffix}"
            shutil.copy2(path, draft / name)
            progress.notice(f"{path} was edited, so it is kept as {name}.")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
