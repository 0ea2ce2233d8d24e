"""Linear and kernel maps of rows."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.matrices import unit_rows
from fewlabel.core.stored import stored
from fewlabel.model.feature_cache import FeatureCache, Map

_ROWS_AT_ONCE = 2000


@stored("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """A centered linear map of the rows, or of what `source` maps them to."""

    source: Map | None
    center: np.ndarray
    matrix: np.ndarray
    to_sphere: bool = False

    @classmethod
    def principal(
        cls, rows: FeatureCache, source: Map | None, width: int, seed: int
    ) -> "Projection":
        from sklearn.decomposition import PCA

        values = rows.through(source)
        solver = "covariance_eigh" if values.shape[1] <= 1024 else "randomized"
        pca = PCA(min(width, *values.shape), svd_solver=solver, random_state=seed)
        with np.errstate(divide="ignore", invalid="ignore"):  # constant rows explain 0 of 0
            pca.fit(values)
        return cls(source, pca.mean_, pca.components_.T)

    def apply(self, rows: FeatureCache) -> np.ndarray:
        projected = (rows.through(self.source) - self.center) @ self.matrix
        return unit_rows(projected) if self.to_sphere else projected


@stored("gaussian-kernel")
@dataclass(frozen=True, eq=False)
class GaussianKernel:
    """A row's similarity to each landmark."""

    landmarks: np.ndarray
    gamma: float

    def apply(self, rows: FeatureCache) -> np.ndarray:
        vectors = rows.vectors
        landmarks = self.landmarks.astype(vectors.dtype, copy=False)
        squared = -2 * vectors @ landmarks.T  # The rest is done in place, as this may be large.
        squared += (vectors**2).sum(axis=1)[:, None]
        squared += (landmarks**2).sum(axis=1)
        np.maximum(squared, 0, out=squared)
        squared *= -self.gamma
        return np.exp(squared, out=squared)

    def weighted_sums(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The rows' similarities times `weights`, without holding all those at once."""
        parts = np.array_split(vectors, 1 + len(vectors) // _ROWS_AT_ONCE)
        return np.vstack([self.apply(FeatureCache(part)) @ weights for part in parts])

    def ridge(
        self, vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
    ) -> np.ndarray:
        """The coefficients of a weighted kernel ridge regression, shape (landmarks, targets).

        With every row a landmark, it is exact.
        """
        system = penalty * self.apply(FeatureCache(self.landmarks.astype(np.float64)))
        system += 1e-8 * np.eye(len(system))
        moments = np.zeros((len(system), targets.shape[1]))
        for start in range(0, len(targets), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            similarity = self.apply(FeatureCache(vectors[rows].astype(np.float64)))
            roots = np.sqrt(weights[rows, None])
            similarity *= roots
            system += similarity.T @ similarity  # BLAS halves the work for a symmetric product.
            moments += similarity.T @ (roots * targets[rows])
        return np.linalg.solve(system, moments).astype(np.float32)


def kernel_features(landmarks: np.ndarray, gamma: float) -> Projection:
    """Nystroem's features, whose dot products approximate the Gaussian kernel."""
    kernel = GaussianKernel(landmarks, gamma)
    sizes, directions = np.linalg.eigh(kernel.apply(FeatureCache(landmarks.astype(np.float64))))
    kept = sizes > 1e-4
    matrix = (directions[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
    return Projection(kernel, np.zeros(len(landmarks), dtype=np.float32), matrix)
