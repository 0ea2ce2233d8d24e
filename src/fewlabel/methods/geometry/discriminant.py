"""Linear discriminants for classes that share one covariance."""

import numpy as np


def discriminant(
    means: np.ndarray, within: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias of the Gaussian log likelihoods, with `within` shrunk toward a sphere."""
    sphere = np.trace(within) / len(within)
    # The floor is for classes without spread, as when all their rows are equal.
    diagonal = shrinkage * sphere + 1e-4 * float(means.var(axis=0).mean()) + 1e-9
    weights = np.linalg.solve((1 - shrinkage) * within + diagonal * np.eye(len(within)), means.T)
    bias = -0.5 * np.einsum("ij,ji->i", means, weights)
    return weights.astype(np.float32), bias.astype(np.float32)


def class_moments(
    features: np.ndarray, memberships: np.ndarray, scatter: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Class means and the covariance within classes. `scatter` is the sum of weighted x x'."""
    sizes = memberships.sum(axis=0, dtype=np.float64)
    means = memberships.T @ features / sizes[:, None]
    return means, (scatter - (means.T * sizes) @ means) / sizes.sum()
