"""Labels the rows of a file."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from fewlabel.core import processes, progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.outputs import check_output
from fewlabel.core.wording import counted
from fewlabel.data import (
    Source,
    check_writable,
    inputs_from_source,
    read_in_pieces,
    write_pieces,
)
from fewlabel.data.io.own_columns import own_outputs
from fewlabel.data.io.writing import Added
from fewlabel.model.predictions import on_unread
from fewlabel.model.saving import load_model
from fewlabel.report import Report
from fewlabel.workflow.folder import RunFolder, is_unfitted
from fewlabel.workflow.tally import Tally
from fewlabel.workflow.tasks import TASKS


def model_in(run: Path) -> Any:
    """Open only the model of a run, or a saved model."""
    return RunFolder(run).open().fitted_model if is_unfitted(run) else load_model(run)[0]


def predict_file(
    run: Path, data: Path, out: Path, encoding: str | None = None, scores: bool = False
) -> list[str]:
    """Write the rows of `data` with their predictions to `out`. Return lines that sum them up.

    This is `Run.predict` a piece at a time, for files of any size. It opens only the model, so
    `run` may also be a saved model.
    """
    check_writable(out)
    check_output(out, [data, *RunFolder(run).input_files()], lambda: _has_predictions(out))
    model = model_in(run)
    pieces = read_in_pieces(data, encoding)
    first = next(pieces)
    done, unread, tally = 0, [], Tally(TASKS[model.task])

    def labeled(advance: Callable[..., None] | None) -> Iterator[tuple[Source, Added]]:
        nonlocal done
        for source in chain([first], pieces):
            inputs = inputs_from_source(source, model.schema)
            with (
                progress.part(advance, len(inputs), f"{done:,} rows") if advance else nullcontext()
            ):
                predictions = model.predict(inputs)
            unread.extend(predictions.unread(inputs, done))
            done += len(inputs)
            tally.add(columns := TASKS[model.task].columns(model, predictions, scores))
            yield source, columns

    bar = progress.bar("Labeling", None) if first.sheets[0].file else nullcontext()
    with processes.together(), bar as advance:
        if processes.is_helper():
            deque(labeled(advance), maxlen=0)
            return []
        written = write_pieces(labeled(advance), out)
    progress.notice(*first.notes, *on_unread(unread), *written.notes)
    report = None
    with suppress(FewLabelError):  # A saved model has none.
        report = Report.read(run)
    return [f"Wrote {counted(done - len(unread), 'prediction')} to {out}", *tally.lines(report)]


def _has_predictions(path: Path) -> bool:
    return bool(own_outputs(next(read_in_pieces(path)).sheets[0]))
