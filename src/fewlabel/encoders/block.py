"""What an encoder is, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np
from scipy import sparse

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
    return [block for encoder in encoders for block in encoder.encode(inputs)]


def readable_rows(blocks: Sequence[Block]) -> np.ndarray:
    """A mask that is false for rows whose picture could not be read."""
    readable = np.ones(blocks[0].values.shape[0], dtype=bool)
    for block in blocks:
        if block.form == "embedding":
            readable &= ~np.isnan(block.values[:, 0])
    return readable
