"""The rows that methods learn from, with the structures that need no labels."""

import functools
import threading
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from fewlabel.core.matrices import typical_length
from fewlabel.methods.geometry.graph import Graph
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.maps import Projection, kernel_features
from fewlabel.model.scorers.neighbors import NeighborVote, nearest, nearest_among

P = ParamSpec("P")
T = TypeVar("T")

_COMPONENTS = 256
_GRAPH_COMPONENTS = 128
_LANDMARKS = 400
_LOCAL_SAMPLE = 1500
_LEAST_SIGNAL = 0.02


def _shared(build: Callable[Concatenate["Space", P], T]) -> Callable[Concatenate["Space", P], T]:
    """Cache a method of `Space`, so that all methods, folds and threads share one result."""

    @functools.wraps(build)
    def get(space: "Space", /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (build, args, tuple(kwargs.items()))
        with space.lock:
            if key not in space.built:
                space.built[key] = build(space, *args, **kwargs)
            return cast(T, space.built[key])

    return get


class Space:
    """Scaled rows, with their principal components and graphs, each built on first use."""

    def __init__(self, vectors: np.ndarray, seed: int) -> None:
        self.rows = FeatureCache(vectors.astype(np.float32))
        self.seed = seed
        self.on_sphere = bool(np.linalg.norm(vectors, axis=1).std() < 0.01)
        self.built: dict[Any, Any] = {}
        self.lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, size: int) -> np.ndarray:
        return np.sort(np.random.default_rng(self.seed).permutation(len(self))[:size])

    @_shared
    def components(self, gamma: float) -> Projection:
        """Principal components: of the vectors if `gamma` is 0, else of their kernel features."""
        source = None
        if gamma:
            source = kernel_features(self.rows.vectors[self.sample(_LANDMARKS)], gamma)
        projection = Projection.principal(self.rows, source, _COMPONENTS, self.seed)
        self.rows.through(projection)
        return projection

    def leading_components(self) -> np.ndarray:
        """The rows in the first principal components, in which neighbors are searched."""
        return self.rows.through(self.components(0.0))[:, :_GRAPH_COMPONENTS]

    @_shared
    def signal_shares(self) -> np.ndarray:
        """For each leading component, the share of its variance that is not noise.

        As in probabilistic PCA, the noise is the mean variance of the components that are left out.
        """
        variances, vectors = self.leading_components().var(axis=0), self.rows.vectors
        left_out = vectors.shape[1] - len(variances)
        noise = max(vectors.var(axis=0).sum() - variances.sum(), 0) / left_out if left_out else 0
        return np.maximum(1 - noise / (variances + 1e-12), _LEAST_SIGNAL)

    @_shared
    def graph(self, neighbors: int, whitening: float) -> tuple[Graph, NeighborVote]:
        """The k-nearest-neighbor graph, and the vote that extends it to new rows.

        Neighbors mostly share a class, so `whitening` shrinks the directions in which they differ.
        """
        points = self.leading_components()
        matrix = np.eye(points.shape[1])
        if whitening:
            sample = points[self.sample(_LOCAL_SAMPLE)]
            steps = sample[:, None] - points[nearest(points, sample, 11)[1]]
            steps = steps.reshape(-1, points.shape[1]).astype(np.float64)
            sizes, directions = np.linalg.eigh(steps.T @ steps)
            matrix = directions * (sizes + 0.1 * sizes.mean() + 1e-9) ** (-whitening / 2)
        return self.graph_after(matrix, neighbors)

    def graph_after(self, matrix: np.ndarray, neighbors: int) -> tuple[Graph, NeighborVote]:
        """The graph of the leading components times `matrix`, and the vote that reads it.

        Each component counts by its share of signal. Otherwise whitening would raise a hundred
        components of noise to the level of the few that tell rows apart.
        """
        components, matrix = self.components(0.0), self.signal_shares()[:, None] * matrix
        matrix = matrix / typical_length(self.leading_components() @ matrix)
        combined = (components.matrix[:, :_GRAPH_COMPONENTS] @ matrix).astype(np.float32)
        metric = Projection(None, components.center, combined, self.on_sphere)
        points = metric.apply(self.rows)
        vote = NeighborVote(metric, points, neighbors)
        found = nearest_among(points, neighbors + 1)
        self.rows.mapped[vote] = vote.weights(*found)
        return Graph.of_neighbors(*found), vote

    @_shared
    def smoothed(self, gamma: float, neighbors: int, whitening: float) -> np.ndarray:
        """Components averaged with those of each row's neighbors."""
        features = self.rows.through(self.components(gamma))
        _, vote = self.graph(neighbors, whitening)
        return (features + self.rows.through(vote) @ features) / 2
