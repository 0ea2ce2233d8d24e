"""All rows' features, of which only those that a fit learns from are held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.data import Inputs
from fewlabel.encoders.block import Encoder, FeatureBlock, encode, readable_rows


@dataclass(frozen=True)
class FeatureStore:
    """Other rows than those held are encoded when they are asked for, or read from the cache."""

    encoders: Sequence[Encoder]
    inputs: Inputs
    held: np.ndarray = field(default_factory=lambda: np.arange(0))  # sorted
    blocks: Sequence[FeatureBlock] = ()  # of the held rows

    @classmethod
    def holding(
        cls, encoders: Sequence[Encoder], inputs: Inputs, rows: np.ndarray
    ) -> "FeatureStore":
        held = np.unique(rows)
        return cls(encoders, inputs, held, encode(encoders, inputs.take(held)))

    @property
    def readable(self) -> np.ndarray:
        """The held rows, less the pictures that could not be read."""
        return self.held[readable_rows(self.blocks)]

    def take(self, rows: np.ndarray) -> list[FeatureBlock]:
        if self.blocks and np.isin(rows, self.held).all():
            return [block.take(self.held.searchsorted(rows)) for block in self.blocks]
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
