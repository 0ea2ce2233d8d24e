"""What an encoder is, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np
from scipy import sparse

from fewlabel.core import processes
from fewlabel.data import Inputs


@dataclass(frozen=True)
class FeatureBlock:
    """Unscaled features of one part of the rows. A row's values depend on that row alone."""

    name: str
    form: Literal["embedding", "counts", "columns"]
    values: np.ndarray | sparse.csr_array  # NaN: a gap in columns, an unreadable row in embeddings
    indicators: int = 0  # how many of the last columns are on a common scale already
    empty: np.ndarray | None = None  # a mask of the rows without any input, set by `encode`
    is_time: bool = False  # Its values move on, so they say nothing about novelty.
    source: str = ""  # what a pretrained model read for it, such as "text"

    def take(self, rows: np.ndarray | slice) -> "FeatureBlock":
        empty = None if self.empty is None else self.empty[rows]
        return replace(self, values=self.values[rows], empty=empty)


class Encoder(Protocol):
    """Turns rows into features, and learns nothing while it does."""

    @property
    def label(self) -> str: ...

    def encode(self, inputs: Inputs) -> list[FeatureBlock]: ...


def encode(encoders: Sequence[Encoder], inputs: Inputs) -> list[FeatureBlock]:
    """The features of all encoders. Each process takes a part of the rows."""

    def blocks_of(rows: Inputs) -> list[FeatureBlock]:
        blocks, empty = (block for each in encoders for block in each.encode(rows)), rows.empty
        return [replace(block, empty=empty) for block in blocks]

    if not 1 < processes.count() <= len(inputs):
        return blocks_of(inputs)
    parts = np.array_split(np.arange(len(inputs)), processes.count())
    found = processes.shared(lambda rows: blocks_of(inputs.take(rows)), parts)
    return [stacked_blocks(blocks) for blocks in zip(*found, strict=True)]


def stacked_blocks(blocks: Sequence[FeatureBlock]) -> FeatureBlock:
    """Join blocks of the same features for different rows."""
    values: list[Any] = [block.values for block in blocks]
    is_dense = isinstance(values[0], np.ndarray)
    masks = [block.empty for block in blocks if block.empty is not None]
    return replace(
        blocks[0],
        values=np.vstack(values) if is_dense else sparse.vstack(values, "csr"),
        empty=np.concatenate(masks) if masks else None,
    )


def readable_rows(blocks: Sequence[FeatureBlock]) -> np.ndarray:
    """A mask that is false for an empty text, or a picture that could not be read.

    Such rows teach nothing and get no prediction.
    """
    readable = np.ones(blocks[0].values.shape[0], dtype=bool)
    for block in blocks:
        if block.form == "embedding":
            readable &= ~np.isnan(block.values[:, 0])
        if block.empty is not None:
            readable &= ~block.empty
    return readable
