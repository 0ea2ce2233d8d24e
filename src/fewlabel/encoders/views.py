"""Views: the scaled vectors that methods work on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.encoders.block import Block
from fewlabel.encoders.scaling import Scaler, fit_scaler


@stored("view")
@dataclass(frozen=True, eq=False)
class View:
    name: str
    blocks: list[int]
    scalers: list[Scaler]

    def vectors(self, blocks: Sequence[Block]) -> np.ndarray:
        parts = [
            scaler.scale(blocks[index].values)
            for index, scaler in zip(self.blocks, self.scalers, strict=True)
        ]
        return np.hstack(parts) / np.sqrt(len(parts))


def fit_views(blocks: Sequence[Block], seed: int) -> list[View]:
    """All blocks joined, then each alone, since one that says nothing would dilute the rest."""
    scalers = [fit_scaler(block, seed) for block in blocks]
    joined = View("", list(range(len(blocks))), scalers)
    alone = [View(block.name, [index], [scalers[index]]) for index, block in enumerate(blocks)]
    return [joined, *alone] if len(blocks) > 1 else [joined]
