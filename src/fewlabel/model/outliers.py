"""How far a row lies from all rows of the fit."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core.arrays import Array, namespace
from fewlabel.core.stored import stored
from fewlabel.encoders.scaling import FEW_ROWS
from fewlabel.model.scorers.neighbors import kmeans

_ROWS_A_CENTER, _MOST_CENTERS = 10, 400
_FOLDS, _ENOUGH_DISTANCES, _MOST_ROWS = 5, 300, 6000


@stored("outlier-detector")
@dataclass(frozen=True, eq=False)
class OutlierDetector:
    """The distance to the nearest k-means center.

    Attributes
    ----------
    centers : shape (centers, features).
    usual, limit : the distances at which the score is 0 and 1.
    """

    centers: np.ndarray
    usual: float = 0.0
    limit: float = 1.0

    @classmethod
    def fit(cls, vectors: np.ndarray, seed: int) -> "OutlierDetector":
        """Cluster the rows, and set the limit so that about 1 in 100 new ones lies beyond it."""
        vectors = np.random.default_rng(seed).permutation(vectors)[:_MOST_ROWS].astype(np.float32)
        # The limit comes from rows that the centers have not seen, as new rows will be.
        folds, distances = np.arange(len(vectors)) % _FOLDS, np.empty(0)
        for fold in range(min(_FOLDS, len(vectors))):
            rest = vectors[folds != fold] if len(vectors) > 1 else vectors
            count = int(np.clip(len(rest) // _ROWS_A_CENTER, 1, _MOST_CENTERS))
            detector = cls(kmeans(rest, count, FEW_ROWS))
            distances = np.r_[distances, detector.scores(vectors[folds == fold])]
            if len(distances) >= _ENOUGH_DISTANCES:
                break
        if len(vectors) < _FOLDS * FEW_ROWS:
            # The features sum to about zero, so the mean of all but a few rows points to those few.
            detector = cls(vectors.mean(axis=0, keepdims=True))
        low, usual, high, limit = np.quantile(distances, [0.25, 0.5, 0.75, 0.99])
        if len(distances) < _ENOUGH_DISTANCES:  # too few for such a quantile, so Tukey's fence
            limit = max(limit, high + 1.5 * (high - low))
        return replace(detector, usual=float(usual), limit=float(max(limit, 1.05 * usual, 1e-3)))

    def scores(self, vectors: Array) -> Array:
        """0 for a row as typical as the median one, and above 1 for an outlier."""
        xp = namespace(vectors)
        centers = xp.constant(self.centers, vectors)
        nearest = ((centers * centers).sum(1) / 2 - vectors @ centers.T).argmin(1)
        steps = vectors - centers[nearest]  # The products above round small distances away.
        distances = (steps * steps).sum(1) ** 0.5
        return (distances - self.usual).clip(0, None) / (self.limit - self.usual)
