"""Which rows a step gets."""

from functools import lru_cache

import numpy as np


class Batches:
    """Shuffled passes over some rows, end to end. A batch depends on its step's index alone,
    so a resumed run needs no state from here."""

    def __init__(self, rows: np.ndarray, size: int, seed: tuple[int, ...]) -> None:
        self.rows, self.size = rows, size
        self._pass = lru_cache(maxsize=2)(
            lambda number: np.random.default_rng([*seed, number]).permutation(rows)
        )

    def __getitem__(self, index: int) -> np.ndarray:
        first, start = divmod(index * self.size, len(self.rows))
        last = ((index + 1) * self.size - 1) // len(self.rows)
        passes = [self._pass(number) for number in range(first, last + 1)]
        return (passes[0] if first == last else np.concatenate(passes))[start : start + self.size]


def pool_batches(rows: np.ndarray, size: int, seed: int) -> Batches:
    return Batches(rows, size, (seed, 1))
