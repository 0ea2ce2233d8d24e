"""Distances between embedded rows. Radii are shares of them, so that they suit any data."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.nn.networks.base import Embedded, as_input
from fewlabel.nn.training.data import TrainData

_QUERIES, _MOST_ROWS, _MOST_VALUES = 300, 5000, 50_000_000


@dataclass(frozen=True)
class Scales:
    """Typical distances between embedded rows.

    Texts differ by whole words, so for them each distance is twice that between two words.

    Attributes
    ----------
    gap : float
        The median distance from a labeled row to the nearest of another class.
    spacing : float
        The median distance from a row to its nearest neighbor.
    spread : float
        The standard deviation along the first principal component.
    values : float
        The number of values in a row.
    """

    gap: float
    spacing: float
    spread: float
    values: float

    @classmethod
    @torch.no_grad()
    def of(cls, data: TrainData) -> "Scales":
        """Measure the distances on a sample of the training rows."""
        labels = _sample(data.labels, _QUERIES)
        labeled = _embedded(data, _sample(data.rows[: len(data.labels)], _QUERIES))
        if labeled.lengths is not None:
            words = labeled.values[labeled.masked(labeled.values).any(2)]
            apart = 2 * _median((words - words.roll(len(words) // 2, 0)).norm(dim=1))
            return cls(apart, apart, apart, float(labeled.lengths.median()) * words.shape[1])
        points = labeled.values.flatten(1)
        most = min(_MOST_ROWS, _MOST_VALUES // points.shape[1])
        pool = _embedded(data, _sample(data.rows, most)).values.flatten(1)
        gaps = _distances(points, points).masked_fill(labels[:, None] == labels, torch.inf)
        some = _sample(pool, _QUERIES)
        spacing = _median(_distances(some, pool).amin(1))
        spread = float(torch.linalg.matrix_norm(some - some.mean(0), 2)) / len(some) ** 0.5
        return cls(_median(gaps.amin(1)), spacing, spread, points.shape[1])


def _embedded(data: TrainData, rows: Tensor) -> Embedded:
    embedded = data.network.eval().embed(as_input(rows.to(data.device)))
    data.network.train()
    return embedded


def _sample(rows: Tensor, most: int) -> Tensor:
    return rows[:: -(-len(rows) // most)]


def _distances(first: Tensor, second: Tensor) -> Tensor:
    """Infinite between a row and itself or a copy."""
    distances = torch.cdist(first.double(), second.double())
    return distances.masked_fill(distances < 1e-4, torch.inf)


def _median(distances: Tensor) -> float:
    usable = distances[distances.isfinite() & (distances > 0)]
    return float(usable.median()) if len(usable) else 1.0
