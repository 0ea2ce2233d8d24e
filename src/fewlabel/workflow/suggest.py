"""Picks the rows to label next, for a run or for data that has no labels yet."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import UNLABELED, Inputs, check_writable, row_fingerprints
from fewlabel.data.from_files import understood_inputs
from fewlabel.data.labels.answers import read_answers
from fewlabel.data.labels.parsing import labels_as_spelled
from fewlabel.data.labels.questions import check_questions_file, write_questions
from fewlabel.encoders import (
    FeatureStore,
    choose_encoders,
    encode,
    fit_preprocessors,
    readable_rows,
)
from fewlabel.evaluation.acquisition import first_rows, next_rows
from fewlabel.fit.training_rows import MOST_POOL_ROWS, without_copies
from fewlabel.workflow.folder import input_files
from fewlabel.workflow.label_store import LabelStore
from fewlabel.workflow.ledger import AuditState
from fewlabel.workflow.opened import OpenedRun
from fewlabel.workflow.request import Request


def suggest_for_run(folder: Path, size: int, out: Path, seed: int) -> int:
    check_writable(out)
    run = OpenedRun.of(folder)
    check_questions_file(out, run.source, run.dataset.inputs, input_files(folder))
    rows = suggested_rows(run, size, seed, labels_from_page(run))
    if len(rows) == 0:
        raise FewLabelError(f"Every row of {folder} has a label already.")
    progress.notice(*write_questions(run.source, run.dataset.inputs, rows, out))
    return len(rows)


def labels_from_page(run: OpenedRun) -> dict[int, str]:
    store = LabelStore(run.folder)
    if not store.has_labels_for(run.model.schema.label):
        return {}
    return read_answers(store.path, run.source, run.dataset.inputs, run.fingerprints).labels


def suggested_rows(run: OpenedRun, size: int, seed: int, done: Collection[int]) -> np.ndarray:
    """None of them is among `done` or an audit's answers, or a copy of one that is."""
    ledger = AuditState.read(run.folder, run.identity)
    audited = map(int, ledger.answers) if ledger else ()
    taken = run.fingerprints[[*done, *audited, *run.dataset.foreign]]
    free = run.untrained[~np.isin(run.fingerprints[run.untrained], taken)]
    if len(rows := _distinct_sample(free, run.fingerprints, seed)) == 0:
        return rows
    vectors = run.model.vectors(FeatureStore(run.model.encoders, run.dataset.inputs), rows)
    labels, predictions = run.dataset.labels[run.dataset.labeled], run.predictions
    counts = np.bincount(labels, minlength=len(run.model.classes))
    guesses = predictions.probabilities[rows], predictions.novelty[rows]
    return rows[next_rows(vectors, *guesses, counts, size, seed)]


def suggest_for_data(request: Request, size: int, out: Path) -> int:
    """The rows are read, and the seed is taken, as a fit of `request` would."""
    check_writable(out)
    source, label, unlabeled_value = request.source(), request.label, request.unlabeled_value
    columns = request.inputs or source.default_inputs
    inputs, notes = understood_inputs(source, label, columns, None, unlabeled_value, request.roles)
    check_questions_file(out, source, inputs, [source.path])
    progress.notice(*notes, *source.notes)
    blank = labels_as_spelled(source.sheets[0], label, unlabeled_value).indices == UNLABELED
    if not blank.any():
        raise FewLabelError(f"Every row of {request.data} has a label already.")
    if not blank.all():
        progress.notice("Some rows have labels. To pick by what they teach, give a fitted run.")
    rows = _first_rows_of(inputs, blank, request.encoders or [], size, request.seed)
    progress.notice(*write_questions(source, inputs, rows, out))
    return len(rows)


def _first_rows_of(
    inputs: Inputs, blank: np.ndarray, encoders: Sequence[str], size: int, seed: int
) -> np.ndarray:
    if inputs.empty[blank].all():
        raise FewLabelError("Every unlabeled text is empty. Check the column of texts.")
    rows = _distinct_sample(np.flatnonzero(blank), row_fingerprints(inputs), seed)
    blocks = encode(choose_encoders(inputs, rows, encoders), inputs.take(rows))
    if not (readable := readable_rows(blocks)).any():
        raise FewLabelError("No picture could be read. Check that the files exist and open.")
    blocks = [block.take(np.flatnonzero(readable)) for block in blocks]
    return rows[readable][
        first_rows(fit_preprocessors(blocks, seed)[0].vectors(blocks), size, seed)
    ]


def _distinct_sample(rows: np.ndarray, fingerprints: np.ndarray, seed: int) -> np.ndarray:
    distinct = without_copies(rows, fingerprints)
    return np.sort(np.random.default_rng(seed).permutation(distinct)[:MOST_POOL_ROWS])
