"""The labeling page's slow steps, which a `Worker` runs. Each is a step of the `Run` on disk."""

from functools import cache
from pathlib import Path

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data.labels.answers import Answers
from fewlabel.server.labeling.forms import form_of
from fewlabel.server.labeling.snapshot import Snapshot, is_open
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.on_files import fit_run
from fewlabel.workflow.run import Run

_folder = cache(RunFolder)  # It reads again only what has changed.


def pick(path: Path, size: int) -> Snapshot:
    """Describe the run, with up to `size` rows to label."""
    folder = _folder(path)
    return _with_picks(folder.open(), folder, size)


def refit(path: Path, size: int, quick: bool) -> Snapshot:
    """Repeat the run's fit on its files as they are now, with the page's labels. Then `pick`."""
    folder = _folder(path)
    return _with_picks(fit_run(folder.read_options(), path, quick=quick), folder, size)


def draw(path: Path, size: int, precision: float | None) -> tuple[Snapshot, list[int], bool]:
    """Draw an audit. Also return its rows, and whether it may end once its result is settled.

    Rows that earlier audits left out count against the model, so they come first.
    """
    with (folder := _folder(path)).editing() as run:
        left: list[int] = []
        if state := run.audit_state:
            same = [each for each in state.precisions if each.precision == precision]
            taken = [row for each in (same if precision else [state.verdict]) for row in each.taken]
            left = [row for row in taken if row not in state.answers]
        new = []
        if len(left) <= size / 5:  # A few may be rows that nobody can label.
            new = run.audit(None if precision else size, precision=precision).tolist()
        if not (rows := _shuffled(left) + _shuffled(new)):
            raise FewLabelError("No unlabeled row is left to audit.")
    return Snapshot.of(run, folder), rows, not left and bool(precision or is_open(run))


def judge(path: Path, labels: dict[int, str], only_if_settled: bool) -> Snapshot | None:
    """Give the run an audit's answers, and describe it. Return None if the audit is to go on."""
    folder, answers = _folder(path), Answers("this audit", labels)
    if only_if_settled and not folder.open().is_audit_settled(answers):
        return None
    with folder.editing() as run:
        run.add_answers(answers)
    return Snapshot.of(run, folder)


def _with_picks(run: Run, folder: RunFolder, size: int) -> Snapshot:
    snapshot, batches = Snapshot.of(run, folder), run.batches
    try:  # The page's labels have their own file, and the open run must stay as it is on disk.
        run.add_labels(folder.labels.read(run))
        rows = _shuffled(run.suggest(size, run.options.seed).tolist())
    finally:
        run.batches = batches
    snapshot.picks = dict.fromkeys(rows)
    if run.model:
        guesses = run.model.named(run.predictions.take(np.array(rows, int)))
        texts = map(form_of(run.options.task).of_prediction, guesses)
        snapshot.picks = dict(zip(rows, texts, strict=True))
    return snapshot


def _shuffled(rows: list[int]) -> list[int]:
    """In a file that is sorted by class, the order would give labels away."""
    return np.random.default_rng(0).permutation(rows).tolist()
