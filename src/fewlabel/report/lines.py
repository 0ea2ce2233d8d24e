"""Line charts with bands, as SVG that stands alone or in a page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fewlabel.report.scatter import PALETTE
from fewlabel.report.wording import one_line

LEFT, TOP, PLOT_HEIGHT, RIGHT = 48, 34, 220, 22
_CHARACTER, _KEY_ROW, _KEY_MARK = 7, 20, 46
_MOST_TICKS = 8


@dataclass(frozen=True)
class Series:
    """One line of a chart."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    band: Sequence[Sequence[float]] = ()  # a low and a high for each point
    is_reference: bool = False  # dashed and without dots
    color: int | None = None  # by default its position
    has_dots: bool = True  # if its points are few


@dataclass(frozen=True)
class Chart:
    """A line chart. Its methods give chart.svg the positions to draw at, in pixels."""

    title: str
    x_title: str
    series: Sequence[Series]
    write_x: Callable[[float], str] = "{:,.0f}".format
    write_y: Callable[[float], str] = lambda share: f"{100 * share:g}%"
    is_log: bool = False
    width: int = 420
    limits: tuple[float, float] | None = None  # of y, if not just around the lines
    x_limits: tuple[float, float] | None = None

    @property
    def frame(self) -> tuple[int, int, int, int]:
        """The plot's left, top, right and bottom."""
        return LEFT, TOP, self.width - RIGHT, TOP + PLOT_HEIGHT

    @property
    def height(self) -> int:
        """Of the plot and the key below it."""
        return self.key()[-1][1] + 12

    def x_ticks(self) -> list[tuple[float, str]]:
        """The position and text of each mark, less those that would overlap."""
        xs = self._xs()
        if self.x_limits or (len(xs) > _MOST_TICKS and not self.is_log):
            xs = [x for x in _round_steps(xs[0], xs[-1]) if xs[0] <= x <= xs[-1]]
        ticks: list[tuple[float, str]] = []
        for x in xs:
            if not ticks or self._across(x) - ticks[-1][0] > _CHARACTER * (len(ticks[-1][1]) + 1):
                ticks.append((self._across(x), self.write_x(x)))
        return ticks

    def y_ticks(self) -> list[tuple[float, str]]:
        """The position and text of each grid line."""
        return [(self._down(y), self.write_y(y)) for y in self._levels()]

    def color(self, series: Series) -> str:
        """The color of a line and its band."""
        position = self.series.index(series) if series.color is None else series.color
        return PALETTE[position % len(PALETTE)]

    def points(self, series: Series) -> list[tuple[float, float]]:
        """The corners of a line."""
        return [(self._across(x), self._down(y)) for x, y in zip(series.x, series.y, strict=True)]

    def outline(self, series: Series) -> list[tuple[float, float]]:
        """The corners of a line's band. A single point gets a bar."""
        ends = [
            (self._across(x), *map(self._down, band))
            for x, band in zip(series.x, series.band, strict=False)
        ]
        if len(ends) == 1:
            ends = [(ends[0][0] + shift, *ends[0][1:]) for shift in (-7, 7)]
        return [(x, low) for x, low, _ in ends] + [(x, high) for x, _, high in ends[::-1]]

    def key(self) -> list[tuple[int, int, str]]:
        """Where each series' name stands, below the plot."""
        x, y, entries = LEFT, TOP + PLOT_HEIGHT + 60, []
        for name in (one_line(each.name, 40) for each in self.series):
            room = _KEY_MARK + _CHARACTER * len(name)
            if x > LEFT and x + room - _KEY_MARK / 2 > self.width:
                x, y = LEFT, y + _KEY_ROW
            entries.append((x, y, name))
            x += room
        return entries

    def _xs(self) -> Sequence[float]:
        return self.x_limits or sorted({x for each in self.series for x in each.x})

    def _levels(self) -> list[float]:
        ys = [y for s in self.series for y in (*s.y, *(end for band in s.band for end in band))]
        return _round_steps(*(self.limits or (min(ys), max(ys))))

    def _across(self, x: float) -> float:
        scale: Callable[[float], float] = math.log if self.is_log else float
        xs = [scale(x) for x in self._xs()]
        share = (scale(x) - min(xs)) / (max(xs) - min(xs)) if max(xs) > min(xs) else 0.5
        return round(LEFT + share * (self.width - RIGHT - LEFT), 1)

    def _down(self, y: float) -> float:
        levels = self._levels()
        return round(TOP + PLOT_HEIGHT * (levels[-1] - y) / (levels[-1] - levels[0]), 1)


def _round_steps(low: float, high: float) -> list[float]:
    """About five round numbers that span the range."""
    rough = max(high - low, 0.01) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(step * number, 10) for number in range(first, max(last, first + 1) + 1)]
