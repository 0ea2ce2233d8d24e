"""Finds or begins the run that `fewlabel label` names."""

import shlex
from pathlib import Path
from typing import Any

from fewlabel.core.atomic import recover
from fewlabel.core.errors import FewLabelError
from fewlabel.model.saving import is_model
from fewlabel.server.labeling.session import LabelingSession
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.on_files import start_run
from fewlabel.workflow.options import FitOptions


def session_on(source: Path, out: Path | None, given: dict[str, Any], size: int) -> LabelingSession:
    """Open the run `source`, or else the run `out` on the data `source`, begun now if need be.

    `given` holds the attributes of `FitOptions` that the user set.
    """
    recover(out or source)
    if RunFolder(source).is_run() or is_model(source):
        if out or given:
            raise FewLabelError(f"{source} is a run, which has its options. Leave them out.")
        return LabelingSession(source, size)
    if out is None:
        raise FewLabelError(f"{source} is no run. To begin one on these rows, add --out RUN.")
    if (folder := RunFolder(out)).is_run():
        stored = folder.read_options()
        is_same = stored.path(stored.data).resolve() == source.resolve()
        if not is_same or any(getattr(stored, name) != value for name, value in given.items()):
            raise FewLabelError(
                f"{out} is a run on other data or with other options. Name another --out, or go "
                f"on with it: fewlabel label {shlex.quote(str(out))}"
            )
    else:
        start_run(FitOptions(str(source), **given), out)
    return LabelingSession(out, size)
