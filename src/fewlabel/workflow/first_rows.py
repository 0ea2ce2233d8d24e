"""Picks the first rows to label, for data that has no labels yet."""

from collections.abc import Sequence

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Inputs
from fewlabel.encoders import (
    choose_encoders,
    encode,
    fit_preprocessors,
    readable_rows,
)
from fewlabel.evaluation.acquisition import first_rows
from fewlabel.fitting.training_rows import MOST_POOL_ROWS, without_copies


def typical_rows(
    inputs: Inputs, rows: np.ndarray, encoders: Sequence[str], size: int, seed: int
) -> np.ndarray:
    """Return up to `size` of `rows` that together stand for them all."""
    if inputs.empty[rows].all():
        raise FewLabelError("Every unlabeled text is empty. Check the column of texts.")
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
