"""Recognizes and describes single rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from fewlabel.core.scratch import release, spans
from fewlabel.core.wording import shortened
from fewlabel.data.dataset import Inputs
from fewlabel.data.io.images import image_fingerprint
from fewlabel.data.values.cells import cell_text

EMPTY_ROW = "(empty)"  # as `describe_row` shows it

_CELLS_AT_ONCE = 100_000
_MOST_VALUES = 12
_TELLING_LENGTH = 20


def row_fingerprints(inputs: Inputs) -> np.ndarray:
    """A uint64 hash of each row, equal for equal rows of any Inputs with the same schema."""
    if "fingerprints" not in inputs.memo:  # For pictures, they take reading every file.
        inputs.memo["fingerprints"] = _fingerprints(inputs)
    return inputs.memo["fingerprints"]


def _fingerprints(inputs: Inputs) -> np.ndarray:
    fingerprints = np.zeros(len(inputs), dtype=np.uint64)
    for part in _hashed_parts(inputs):
        fingerprints = _hash(fingerprints) ^ part
    return fingerprints


def _hashed_parts(inputs: Inputs) -> Iterator[np.ndarray]:
    for texts in inputs.texts.values():
        yield _hash(np.array(texts, dtype=object))
    if inputs.images is not None:
        images = (image for span in spans(len(inputs), 1000) for image in inputs.images[span])
        digests = b"".join(image_fingerprint(image)[:8] for image in images)
        yield np.frombuffer(digests, dtype=np.uint64)
    if inputs.table is not None:
        for _, cells in inputs.table.items():
            yield _hash((cells.fillna("") if cells.dtype.kind == "O" else cells).to_numpy())
            release()
    if (array := inputs.array) is not None:
        step = max(1, _CELLS_AT_ONCE * len(inputs) // max(1, array.size))
        blocks = (array[span] for span in spans(len(inputs), step))
        yield np.concatenate([np.empty(0, np.uint64), *map(_hash_rows, blocks)])


def content_fingerprints(inputs: Inputs) -> np.ndarray:
    """A hash of each row that is equal for the same picture or wording.

    It finds a ticket that was sent twice, whatever its date and letter case.
    """
    if inputs.images is not None:
        return row_fingerprints(replace(inputs, texts={}, table=None))
    if not inputs.texts:
        return row_fingerprints(inputs)
    rows = zip(*inputs.texts.values(), strict=True)
    wordings = [" ".join(" | ".join(texts).casefold().split()) for texts in rows]
    # In a table, rows that share a word or two may be quite unrelated.
    telling = [inputs.table is None or len(wording) >= _TELLING_LENGTH for wording in wordings]
    return np.where(telling, _hash(np.array(wordings, dtype=object)), row_fingerprints(inputs))


def describe_row(inputs: Inputs, row: int, length: int = 300, first: int = 0) -> str:
    """The row on one line of at most `length` characters."""
    share = max(40, length // max(1, len(inputs.texts)) - 3)
    pieces = [shortened(" ".join(texts[row].split()), share) for texts in inputs.texts.values()]
    if inputs.images is not None:
        image = inputs.images[row]
        name = "/".join(image.parts[-2:]) if isinstance(image, Path) else f"image {first + row}"
        pieces.insert(0, name)
    if inputs.table is not None:
        cells = inputs.table.iloc[row].dropna().iloc[:_MOST_VALUES]
        pieces.append(", ".join(f"{name}: {_short(value)}" for name, value in cells.items()))
    if inputs.array is not None:
        values = inputs.array[[row]]
        if isinstance(values, np.ndarray):
            shown = [f"{value:.3g}" for value in values[0, : _MOST_VALUES + 1]]
        else:
            shown = [f"{i}: {v:.3g}" for i, v in zip(values.indices, values.data, strict=True)]
        ending = ", ..." if len(shown) > _MOST_VALUES else ""
        pieces.append(f"[{', '.join(shown[:_MOST_VALUES])}{ending}]")
    return shortened(" | ".join(filter(None, pieces)), length) or EMPTY_ROW


def _short(value: object) -> str:
    return f"{value:.8g}" if isinstance(value, float) else cell_text(value)


def _hash(values: np.ndarray) -> np.ndarray:
    if len(values) > _CELLS_AT_ONCE:  # Its many passes are quicker within the processor's cache.
        parts = np.array_split(values, 1 + len(values) // _CELLS_AT_ONCE)
        return np.concatenate([_hash(part) for part in parts])
    if values.dtype.kind == "f":  # Zero and NaN each have more than one pattern of bits.
        values = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0)
    return pd.util.hash_array(values, categorize=False)


def _hash_rows(block: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Sums over the cells that are not zero, so that dense and sparse rows agree."""
    if isinstance(block, np.ndarray):
        columns = np.arange(block.shape[1], dtype=np.uint64)
        cells = _hash((_hash(block.ravel()).reshape(block.shape) + columns).ravel())
        return (cells.reshape(block.shape) * (block != 0)).sum(axis=1)
    rows = sparse.csr_array(block, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    cells = _hash(_hash(rows.data) + rows.indices.astype(np.uint64))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    return np.diff(sums[rows.indptr])
