"""The sparse similarity graph, and the linear systems that graph methods solve on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fewlabel.model.scorers.neighbors import weight_matrix

_MOST_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Graph:
    """A weighted k-nearest-neighbor graph."""

    weights: sparse.csr_array  # symmetric, with a zero diagonal

    @classmethod
    def of_neighbors(cls, distances: np.ndarray, indices: np.ndarray) -> "Graph":
        """From each row's nearest rows, itself among them."""
        size, found = indices.shape
        is_self = indices == np.arange(size)[:, None]
        is_self[~is_self.any(axis=1), -1] = True  # crowded out by its duplicates
        squared = distances[~is_self].reshape(size, found - 1) ** 2
        weights = np.exp(-4 * squared / np.maximum(squared[:, -1:], 1e-12))
        directed = weight_matrix(weights, indices[~is_self].reshape(size, found - 1), size)
        return cls(sparse.csr_array((directed + directed.T) / 2, dtype=distances.dtype))

    @cached_property
    def root_degrees(self) -> np.ndarray:
        return np.sqrt(self.weights.sum(axis=1))[:, None]

    @cached_property
    def normalized(self) -> sparse.csr_array:
        """D^-1/2 W D^-1/2."""
        scale = sparse.diags_array(1 / self.root_degrees[:, 0])
        return sparse.csr_array(scale @ self.weights @ scale)

    def average(self, values: np.ndarray) -> np.ndarray:
        """For each row, the weighted mean of its neighbors' values."""
        return self.weights @ values / self.root_degrees**2

    def diffuse(self, sources: np.ndarray, alpha: float, tolerance: float) -> np.ndarray:
        """Solve (I - alpha D^-1/2 W D^-1/2) F = sources."""
        flow = alpha * self.normalized
        return conjugate_gradients(lambda values: values - flow @ values, sources, tolerance)


def conjugate_gradients(
    multiply: Callable[[np.ndarray], np.ndarray], targets: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve a positive semidefinite system for every column of `targets`.

    SciPy's solver takes one column at a time. All at once, a step reads the graph only once.
    """
    solution = np.zeros_like(targets)
    residual, direction = targets.copy(), targets.copy()
    error = _column_dots(residual, residual)
    goal = tolerance**2 * error
    for _ in range(_MOST_STEPS):
        unsolved = error > goal
        if not unsolved.any():
            break
        product = multiply(direction)
        step = unsolved * error / np.maximum(_column_dots(direction, product), 1e-30)
        solution += step * direction
        product *= step
        residual -= product
        error, previous = _column_dots(residual, residual), error
        direction *= unsolved * error / np.maximum(previous, 1e-30)
        direction += residual
    return solution


def _column_dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)
