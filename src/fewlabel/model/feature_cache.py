"""Vectors that remember what was computed from them."""

from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np


class Map(Protocol):
    """A fitted function of single rows, such as a projection or a neighbor search."""

    def apply(self, rows: "FeatureCache") -> Any: ...


class FeatureCache:
    """Many scorers share a few maps, so each map is applied to a set of rows only once.

    A result is kept only as long as its map exists.
    """

    def __init__(
        self, vectors: np.ndarray, part_of: "tuple[FeatureCache, np.ndarray] | None" = None
    ):
        self.vectors, self.part_of = vectors, part_of
        self.mapped: WeakKeyDictionary[Map, Any] = WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self.vectors)

    def through(self, map: Map | None) -> Any:
        """The result of `map` for these rows, computed once. For None, the vectors."""
        if map is None:
            return self.vectors
        if map not in self.mapped:
            if self.part_of and map in self.part_of[0].mapped:
                whole, indices = self.part_of
                self.mapped[map] = whole.mapped[map][indices]
            else:
                self.mapped[map] = map.apply(self)
        return self.mapped[map]

    def take(self, indices: np.ndarray) -> "FeatureCache":
        return FeatureCache(self.vectors[indices], (self, indices))
