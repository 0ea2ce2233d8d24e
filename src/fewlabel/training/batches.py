"""Seeded minibatches of row positions."""

from functools import lru_cache

import numpy as np


class Batches:
    """An endless sequence of minibatches, from shuffled epochs laid end to end.

    A batch depends on its index alone, so resuming needs no state from here.

    Parameters
    ----------
    rows : ndarray of int
        The positions to draw from.
    size : int
        The batch size.
    seed : tuple of int
        Seeds the shuffling.
    """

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
    """Return the unlabeled batches that a training with this seed draws from `rows`."""
    return Batches(rows, size, (seed, 1))
