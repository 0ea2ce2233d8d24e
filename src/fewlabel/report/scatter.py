"""Turns the map's points into a few SVG paths, colors and labels."""

from dataclasses import dataclass

import numpy as np

from fewlabel.report.facts import Facts

WIDTH, HEIGHT, MARGIN = 1000, 680, 44
# Okabe and Ito's colorblind-safe set, less yellow and black, then four of Paul Tol's.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#888888"),
)
LAYERS = 4  # classes take turns, so that the last one drawn does not bury the rest
MIN_POINTS = 8
MAX_BOXED_LABELS = 14
MAX_NAME_LENGTH = 24


@dataclass(frozen=True)
class Region:
    """A class on the map: its color and the place of its label."""

    index: int
    color: str
    left: float  # of its label, in percent
    top: float


@dataclass(frozen=True)
class Scatter:
    """What map.html draws."""

    regions: list[Region]
    dots: list[tuple[str, str]]  # color and path
    marked: list[tuple[str, str]]
    boxed: bool  # whether there is room for labels in boxes
    named: bool  # and for the classes' full names in them
    width: int = WIDTH
    height: int = HEIGHT


def scatter_of(facts: Facts) -> Scatter | None:
    """Lay out the map, or return None if it has too few points."""
    points = facts["map"]
    if points is None or len(points["x"]) < MIN_POINTS:
        return None
    size = np.array([WIDTH, HEIGHT])
    places = MARGIN + np.column_stack([points["x"], points["y"]]) * (size - 2 * MARGIN)
    classes, member = np.unique(points["predicted"], return_inverse=True)
    centers = np.stack([np.median(places[member == each], axis=0) for each in range(len(classes))])
    boxed = len(classes) <= MAX_BOXED_LABELS
    named = boxed and all(len(facts["classes"][i]["name"]) <= MAX_NAME_LENGTH for i in classes)
    colors = _colors(centers)
    # Among many classes a label is as large as its cluster, so it goes above it.
    labels = _apart(centers, (170, 34)) if boxed else _apart(centers - (0, 18), (28, 20))
    labels = 100 * labels / size

    def paths(chosen: np.ndarray) -> list[tuple[str, str]]:
        drawn = []
        for index, color in enumerate(PALETTE):
            dots = places[chosen & (colors[member] == index)].astype(int).tolist()
            if dots:
                drawn.append((color, "".join(f"M{x} {y}h0" for x, y in dots)))
        return drawn

    labeled = np.array(points["labeled"], dtype=bool)
    marked = labeled & ~labeled.all()  # a mark on every row would say nothing
    layer = np.arange(len(places)) % LAYERS
    return Scatter(
        regions=[
            Region(int(index), PALETTE[color], round(left, 1), round(top, 1))
            for index, color, (left, top) in zip(classes, colors, labels.tolist(), strict=True)
        ],
        dots=[path for turn in range(LAYERS) for path in paths(~marked & (layer == turn))],
        marked=paths(marked),
        boxed=boxed,
        named=named,
    )


def _colors(centers: np.ndarray) -> np.ndarray:
    """Once colors must repeat, each class takes the one whose nearest use is farthest away."""
    colors = np.arange(len(centers))
    for index in range(len(PALETTE), len(centers)):
        nearest = np.full(len(PALETTE), np.inf)
        distances = np.linalg.norm(centers[:index] - centers[index], axis=1)
        np.minimum.at(nearest, colors[:index], distances)
        colors[index] = nearest.argmax()
    return colors


def _apart(centers: np.ndarray, room: tuple[int, int]) -> np.ndarray:
    """Move each label up or down to the nearest spot that no earlier label covers."""
    labels = centers.copy()
    for index, (x, y) in enumerate(centers):
        for step in sorted(range(-12, 13), key=abs):
            spot = x, min(max(y + step * room[1] / 2, MARGIN / 2), HEIGHT - MARGIN / 2)
            if not (np.abs(labels[:index] - spot) < room).all(axis=1).any():
                labels[index] = spot
                break
    return labels
