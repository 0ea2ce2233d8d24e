"""A 2-D map of a sample of the rows, in milliseconds.

Two classes get a linear projection. With more, any flat view piles them on top of each other, so
the classes are laid out first and each row is placed among them by its probabilities.
"""

from collections.abc import Callable

import numpy as np

from fewlabel.core.scratch import taken
from fewlabel.report.facts import Facts
from fewlabel.report.predictions import Predictions

MAX_POINTS = 2500
MAX_LABELED_POINTS = 400


def map_facts(
    vectors: Callable[[np.ndarray], np.ndarray], predictions: Predictions, seed: int
) -> Facts | None:
    """Positions run from 0 to 1. None when there is nothing to tell apart."""
    rng = np.random.default_rng(seed)
    rows, labeled = _sample(predictions, rng)
    classes, member = np.unique(predictions.predicted[rows], return_inverse=True)
    features = np.nan_to_num(np.asarray(vectors(rows), dtype=np.float32), posinf=0, neginf=0)
    if features.size == 0 or (features == features[0]).all():
        return None
    features /= np.abs(features).max()  # so that squares cannot overflow
    features -= features.mean(axis=0)
    centers = np.stack([features[member == index].mean(axis=0) for index in range(len(classes))])

    if len(classes) == 1:
        layout, points = "principal", _principal(features, 2, rng)
    elif len(classes) == 2:
        layout, points = "linear", _along_centers(features, centers, rng)
    else:
        weights = taken(predictions.probabilities, rows)[:, classes].astype(np.float64) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        spread = _principal(features - centers[member], 2, rng)
        layout, points = "classes", weights @ _places(centers, rng) + _blob(spread, len(classes))

    x, y = _unit_square(points).round(3).T.tolist()
    return {
        "layout": layout,
        "x": x,
        "y": y,
        "predicted": classes[member].tolist(),
        "labeled": labeled.tolist(),
    }


def _sample(predictions: Predictions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows to draw, and which of them are labeled. Labeled rows are rare, so they go first."""
    classes = predictions.main_classes()

    def draw(rows: np.ndarray, most: int) -> np.ndarray:
        rows = rows[np.isin(predictions.predicted[rows], classes)]
        return rng.choice(rows, min(most, len(rows)), replace=False)

    labeled = draw(predictions.labeled, max(MAX_LABELED_POINTS, MAX_POINTS - len(predictions.pool)))
    rows = np.concatenate([labeled, draw(predictions.pool, MAX_POINTS - len(labeled))])
    return rows, np.arange(len(rows)) < len(labeled)


def _principal(features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Scores on the main directions of centered features, by power iteration."""
    directions = rng.standard_normal((features.shape[1], count), dtype=np.float32)
    for _ in range(6):
        directions = np.linalg.qr(features.T @ (features @ directions)).Q
    scores = np.zeros((len(features), count))
    scores[:, : directions.shape[1]] = features @ directions  # there may be just one feature
    # Rounding noise must not be stretched into a pattern.
    scores[:, scores.std(axis=0) < 1e-6] = 0
    return scores


def _along_centers(
    features: np.ndarray, centers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    line = centers[1] - centers[0]
    line /= np.linalg.norm(line) or 1
    across = features @ line
    return np.column_stack([across, _principal(features - np.outer(across, line), 1, rng)])


def _places(centers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Metric MDS of the class centers, scaled to a root mean square radius of 1."""
    count = len(centers)
    wanted = _distances(centers.astype(np.float64))
    # The constant leaves room between classes that are nearly alike.
    wanted = wanted / (wanted.mean() or 1) + 0.3 * (1 - np.eye(count))
    places = _principal(centers - centers.mean(axis=0), 2, rng)
    places = places / (places.std() or 1) + rng.normal(scale=0.01, size=(count, 2))
    for _ in range(min(10 * count, 150)):
        pull = wanted / np.maximum(_distances(places), 1e-6)
        places = (pull.sum(axis=1, keepdims=True) * places - pull @ places) / count
    return places / np.sqrt((places**2).sum(axis=1).mean())


def _distances(points: np.ndarray) -> np.ndarray:
    products = points @ points.T
    squares = products.diagonal()
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))


def _blob(spread: np.ndarray, class_count: int) -> np.ndarray:
    """Offsets small enough to keep a class's rows on its own share of the map."""
    deviation = spread.std(axis=0)
    standard = spread / np.where(deviation > 0, deviation, 1)
    return 3 * np.tanh(standard / 3) * 0.4 / np.sqrt(class_count)


def _unit_square(points: np.ndarray) -> np.ndarray:
    # A few outliers go to the edge rather than squeeze the rest into a corner.
    low, high = np.quantile(points, [0.001, 0.999], axis=0, method="nearest")
    span = high - low
    return np.where(span > 0, np.clip((points - low) / np.where(span > 0, span, 1), 0, 1), 0.5)
