"""What an encoder is, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np
from scipy import sparse

from fewlabel.core import processes
from fewlabel.data import Inputs


@dataclass(frozen=True)
class Block:
    """Unscaled features of one part of the rows. A row's values depend on that row alone."""

    name: str
    form: Literal["embedding", "counts", "columns"]
    values: np.ndarray | sparse.csr_array  # NaN: a gap in columns, an unreadable row in embeddings
    indicators: int = 0  # how many of the last columns are on a common scale already

    def take(self, rows: np.ndarray | slice) -> "Block":
        return replace(self, values=self.values[rows])


class Encoder(Protocol):
    @property
    def label(self) -> str: ...

    def encode(self, inputs: Inputs) -> list[Block]: ...


def encode(encoders: Sequence[Encoder], inputs: Inputs) -> list[Block]:
    """Each process takes a part of the rows."""

    def blocks_of(rows: Inputs) -> list[Block]:
        return [block for encoder in encoders for block in encoder.encode(rows)]

    if not 1 < processes.count() <= len(inputs):
        return blocks_of(inputs)
    parts = np.array_split(np.arange(len(inputs)), processes.count())
    found = processes.shared(lambda rows: blocks_of(inputs.take(rows)), parts)
    return [stacked_blocks(blocks) for blocks in zip(*found, strict=True)]


def stacked_blocks(blocks: Sequence[Block]) -> Block:
    values: list[Any] = [block.values for block in blocks]
    is_dense = isinstance(values[0], np.ndarray)
    return replace(
        blocks[0], values=np.vstack(values) if is_dense else sparse.vstack(values, "csr")
    )


def readable_rows(blocks: Sequence[Block]) -> np.ndarray:
    """A mask that is false for rows whose picture could not be read."""
    readable = np.ones(blocks[0].values.shape[0], dtype=bool)
    for block in blocks:
        if block.form == "embedding":
            readable &= ~np.isnan(block.values[:, 0])
    return readable
