"""The part of the plane that a figure shows, which is the same in the terminal and in a picture."""

from collections.abc import Sequence
from typing import Self, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from regdiag.figures import Band, DotChart, Line, Plot, Points, Rule, Stems
from regdiag.numerics.arrays import Bools, Floats

Range: TypeAlias = tuple[float, float]
Spot: TypeAlias = tuple[float, float]

_MARGIN = 0.05


def floats(values: ArrayLike) -> Floats:
    """With NaN for whatever cannot be drawn."""
    array = np.asarray(values, dtype=np.float64).ravel()
    return np.where(np.isfinite(array), array, np.nan)


class Window(Struct, frozen=True):
    x: Range
    y: Range
    log_x: bool

    @classmethod
    def of(cls, plot: Plot) -> Self:
        xs: list[ArrayLike] = []
        ys: list[ArrayLike] = []
        for layer in plot.layers:
            match layer:
                case Rule(axis, at):
                    (xs if axis == "x" else ys).append(at)
                case Band(x, low, high):
                    xs.append(x)
                    ys += [low, high]
                case Stems(x, y):
                    xs.append(x)
                    ys += [y, 0]
                case Points(x, y) | Line(x, y, guide=False):
                    xs.append(x)
                    ys.append(y)
        if plot.x_scale != "log":
            return cls(_range(xs), _range(ys), log_x=False)
        low, high = _range([_log10(floats(x)) for x in xs])
        return cls((10**low, 10**high), _range(ys), log_x=True)

    def across(self, x: ArrayLike) -> Floats:
        """From 0 at the left edge to 1 at the right."""
        values, (left, right) = (_log10(floats(x)), _log10(floats(self.x))) if self.log_x else (floats(x), self.x)
        return np.asarray((values - left) / (right - left))

    def up(self, y: ArrayLike) -> Floats:
        return (floats(y) - self.y[0]) / (self.y[1] - self.y[0])

    def shows(self, x: ArrayLike, y: ArrayLike) -> Bools:
        across, up = self.across(x), self.up(y)
        return (across >= 0) & (across <= 1) & (up >= 0) & (up <= 1)

    def end_of(self, rule: Rule) -> Spot:
        return (rule.at, self.y[1]) if rule.axis == "x" else (self.x[1], rule.at)

    def spot_along(self, line: Line) -> Spot | None:
        """A place to name a guide, away from the ends, where labelled points gather."""
        spots = self._shown_spots(line)
        return spots[len(spots) // 3] if spots else None

    def named_ends(self, lines: Sequence[Line]) -> dict[str, Spot]:
        """Places to name lines, all on the side where they have fanned out furthest from zero."""
        shown = {line.name: spots for line in lines if line.name and (spots := self._shown_spots(line))}
        side = max(-1, 0, key=lambda end: sum(abs(spots[end][1]) for spots in shown.values()))
        return {name: spots[side] for name, spots in shown.items()}

    def _shown_spots(self, line: Line) -> list[Spot]:
        shown = self.shows(line.x, line.y)
        return sorted(zip(floats(line.x)[shown].tolist(), floats(line.y)[shown].tolist(), strict=True))


def dot_chart_range(chart: DotChart) -> Range:
    return _range([[0] if chart.shows_zero else [], chart.values, chart.intervals])


def _log10(values: Floats) -> Floats:
    return np.asarray(np.log10(np.where(values > 0, values, np.nan)))


def _range(parts: Sequence[ArrayLike]) -> Range:
    values = np.concatenate([np.empty(0), *map(floats, parts)])
    if np.isnan(values).all():
        return -1.0, 1.0
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    size = max(abs(low), abs(high))
    differ = high - low > 1e-12 * size  # or it is rounding noise, too fine for ticks
    margin = _MARGIN * (high - low) if differ else _MARGIN * size or 1.0
    return low - margin, high + margin
