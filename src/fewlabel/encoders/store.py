"""All rows' features, of which only those that a fit learns from are kept in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.data import Inputs
from fewlabel.encoders.block import Encoder, FeatureBlock, encode, readable_rows


@dataclass(frozen=True)
class FeatureStore:
    """Rows that are not `in_memory` are encoded when they are asked for, or read from the cache."""

    encoders: Sequence[Encoder]
    inputs: Inputs
    in_memory: np.ndarray = field(default_factory=lambda: np.arange(0))  # sorted
    blocks: Sequence[FeatureBlock] = ()  # of those rows

    @classmethod
    def with_rows(
        cls, encoders: Sequence[Encoder], inputs: Inputs, rows: np.ndarray
    ) -> "FeatureStore":
        in_memory = np.unique(rows)
        return cls(encoders, inputs, in_memory, encode(encoders, inputs.take(in_memory)))

    @property
    def readable(self) -> np.ndarray:
        """The rows in memory, less the pictures that could not be read."""
        return self.in_memory[readable_rows(self.blocks)]

    def take(self, rows: np.ndarray) -> list[FeatureBlock]:
        if self.blocks and np.isin(rows, self.in_memory).all():
            return [block.take(self.in_memory.searchsorted(rows)) for block in self.blocks]
        return encode(self.encoders, self.inputs.take(rows))

    def without(self, encoder: Encoder) -> "FeatureStore":
        """Less the blocks of an encoder, which are named after it, if it is among them."""
        encoders = [each for each in self.encoders if each.label != encoder.label]
        blocks = [block for block in self.blocks if not block.name.startswith(encoder.label)]
        return replace(self, encoders=encoders, blocks=blocks)

    def joined(self, other: "FeatureStore") -> "FeatureStore":
        """With the blocks of further encoders, which hold the same rows."""
        encoders, blocks = [*self.encoders, *other.encoders], [*self.blocks, *other.blocks]
        return replace(self, encoders=encoders, blocks=blocks)
