"""Preprocessors: they scale feature blocks and join them into the vectors that methods get."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core.arrays import Array, namespace
from fewlabel.core.stored import stored
from fewlabel.encoders.block import FeatureBlock
from fewlabel.encoders.scaling import Scaler, fit_scaler


@stored("view")
@dataclass(frozen=True, eq=False)
class Preprocessor:
    """A scaler for each of some blocks, which are named by their positions."""

    name: str
    blocks: list[int]
    scalers: list[Scaler]

    def vectors(self, blocks: Sequence[FeatureBlock]) -> Array:
        """The scaled blocks side by side, with rows of a length of about 1."""
        parts = [
            scaler.scale(blocks[index].values)
            for index, scaler in zip(self.blocks, self.scalers, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        return namespace(parts[0]).hstack(parts) / len(parts) ** 0.5


def fit_preprocessors(
    blocks: Sequence[FeatureBlock], seed: int, min_rows: int = 1, by_source: bool = False
) -> list[Preprocessor]:
    """All blocks joined, all but the dates, and each alone, which no other can dilute.

    With `by_source`, the blocks that pretrained models give for the same input are never parted.
    """
    scalers = [fit_scaler(block, seed, min_rows) for block in blocks]
    timeless = tuple(index for index, block in enumerate(blocks) if not block.is_time)
    groups: dict[str | int, list[int]] = {}
    for index, block in enumerate(blocks):
        groups.setdefault(block.source if by_source and block.source else index, []).append(index)
    names = {timeless: "without dates"}
    names |= {tuple(key): " and ".join(blocks[i].name for i in key) for key in groups.values()}
    everything = tuple(range(len(blocks)))
    names = {everything: ""} | {key: n for key, n in names.items() if key not in ((), everything)}
    return [Preprocessor(name, list(key), [scalers[i] for i in key]) for key, name in names.items()]


def timeless_vectors(blocks: Sequence[FeatureBlock], seed: int) -> np.ndarray:
    """The features without dates, all scaled alike, to compare these rows with each other."""
    blocks = [block for block in blocks if not block.is_time] or blocks
    return fit_preprocessors(blocks, seed)[0].vectors(blocks).astype(np.float32)
