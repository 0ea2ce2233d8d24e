"""Picks the first rows to label, for data that has no labels yet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import UNLABELED, Inputs, check_writable, row_fingerprints
from fewlabel.data.from_files import understood_inputs
from fewlabel.data.labels.parsing import labels_as_spelled
from fewlabel.data.labels.questions import check_questions_file, write_questions
from fewlabel.encoders import (
    choose_encoders,
    encode,
    fit_preprocessors,
    readable_rows,
)
from fewlabel.evaluation.acquisition import first_rows
from fewlabel.fit.training_rows import MOST_POOL_ROWS, without_copies
from fewlabel.workflow.options import FitOptions


def write_first_rows(options: FitOptions, size: int, out: Path) -> int:
    """Write up to `size` typical rows to `out`, and return their number.

    The rows are read, and the seed is taken, as a fit with these `options` would.
    """
    check_writable(out)
    source, label, unlabeled_value = options.read_source(), options.label, options.unlabeled_value
    columns = options.inputs or source.default_inputs
    inputs, notes = understood_inputs(source, label, columns, None, unlabeled_value, options.roles)
    check_questions_file(out, source, inputs, [source.path])
    progress.notice(*notes, *source.notes)
    blank = labels_as_spelled(source.sheets[0], label, unlabeled_value).indices == UNLABELED
    if not blank.any():
        raise FewLabelError(f"Every row of {options.data} has a label already.")
    if not blank.all():
        progress.notice("Some rows have labels. To pick by what they teach, give a fitted run.")
    rows = _first_rows_of(inputs, blank, options.encoders or [], size, options.seed)
    progress.notice(*write_questions(source, inputs, rows, out))
    return len(rows)


def _first_rows_of(
    inputs: Inputs, blank: np.ndarray, encoders: Sequence[str], size: int, seed: int
) -> np.ndarray:
    if inputs.empty[blank].all():
        raise FewLabelError("Every unlabeled text is empty. Check the column of texts.")
    rows = distinct_sample(np.flatnonzero(blank), row_fingerprints(inputs), seed)
    blocks = encode(choose_encoders(inputs, rows, encoders), inputs.take(rows))
    if not (readable := readable_rows(blocks)).any():
        raise FewLabelError("No picture could be read. Check that the files exist and open.")
    blocks = [block.take(np.flatnonzero(readable)) for block in blocks]
    return rows[readable][
        first_rows(fit_preprocessors(blocks, seed)[0].vectors(blocks), size, seed)
    ]


def distinct_sample(rows: np.ndarray, fingerprints: np.ndarray, seed: int) -> np.ndarray:
    """Return `rows` without copies, and sampled down to the size of the largest pool."""
    distinct = without_copies(rows, fingerprints)
    return np.sort(np.random.default_rng(seed).permutation(distinct)[:MOST_POOL_ROWS])
