"""A Plot on matplotlib axes."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from regdiag.figures import Band, Line, Plot, Points, Rule, Stems
from regdiag.render.pictures.labels import Label, label_line_ends, place_labels
from regdiag.render.pictures.style import BLUE, LINE_COLOURS, MUTED, RED
from regdiag.render.text import shortened
from regdiag.render.window import Window, floats

_MOST_VECTOR_MARKS = 400
_MOST_LINES_IN_LEGEND = 4
_MOST_CAPPED_STEMS = 60
_CALENDAR = (-719_162, 2_932_896)  # the days of the years 1 to 9999, outside which matplotlib raises
_DASHES = (0, (4, 3))


def draw_plot(axes: Axes, plot: Plot) -> None:
    window = Window.of(plot)
    _set_scales(axes, plot, window)
    legend = _draw_bands(axes, [layer for layer in plot.layers if isinstance(layer, Band)])
    legend |= _draw_lines(axes, [layer for layer in plot.layers if isinstance(layer, Line) and not layer.guide], window)
    labels: list[Label] = []
    for layer in plot.layers:
        match layer:
            case Points():
                labels += _draw_points(axes, layer, window)
            case Stems():
                _draw_stems(axes, layer)
            case Rule():
                labels += _draw_rule(axes, layer, window)
            case Line(guide=True):
                labels += _draw_guide(axes, layer, window)

    legend.pop("", None)
    names = [shortened(name, 36) for name in legend]
    obstacles = [axes.legend(legend.values(), names, loc="best").get_window_extent()] if legend else []
    place_labels(axes, sorted(labels, key=lambda label: label.on_line), obstacles)


def _set_scales(axes: Axes, plot: Plot, window: Window) -> None:
    if plot.x_scale == "log":
        axes.set_xscale("log")
        within_a_decade = window.x[1] < 20 * window.x[0]
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5) if within_a_decade else ticker.LogLocator(numticks=6))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    elif plot.x_scale == "days":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif plot.x_scale == "integer":
        axes.xaxis.set_major_locator(round_ticks(integer=True))
        axes.xaxis.set_major_formatter(lambda value, _position: str(round(value)))
    else:
        axes.xaxis.set_major_locator(round_ticks())
    axes.yaxis.set_major_locator(round_ticks())
    axes.set_xlim(*np.clip(window.x, *_CALENDAR) if plot.x_scale == "days" else window.x)
    axes.set_ylim(window.y)
    axes.grid(axis="y")


def round_ticks(*, integer: bool = False) -> ticker.Locator:
    return ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1 if integer else 3)


def _draw_points(axes: Axes, points: Points, window: Window) -> list[Label]:
    x, y = floats(points.x), floats(points.y)
    if len(points.labels):
        axes.plot(x, y, "o", color=RED, markersize=4.5, markeredgewidth=0, zorder=5)
        return [Label(x[row], y[row], points.labels[row], RED) for row in np.flatnonzero(window.shows(x, y)).tolist()]
    # The more points, the smaller and paler, so that a crowd still shows where it is dense.
    size, alpha = (np.interp(np.log10(len(x) + 1), [1.5, 3.7], ends) for ends in ([4.5, 2.2], [0.8, 0.35]))
    axes.plot(x, y, "o", color=BLUE, markersize=size, alpha=alpha, mew=0, rasterized=len(x) > _MOST_VECTOR_MARKS)
    return []


def _draw_lines(axes: Axes, lines: Sequence[Line], window: Window) -> dict[str, Artist]:
    """Gives the legend's entries. Too many lines for a legend are named at their ends instead."""
    drawn: dict[str, Line2D] = {}
    for line, colour in zip(lines, cycle(LINE_COLOURS), strict=False):
        x, y = floats(line.x), floats(line.y)
        (drawn[line.name],) = axes.plot(x, y, color=colour, lw=1.4, marker="o" if len(x) == 1 else "", zorder=3)
    ends = window.named_ends(lines)
    if len(ends) <= _MOST_LINES_IN_LEGEND:
        return dict(drawn)
    label_line_ends(axes, [Label(*spot, name, str(drawn[name].get_color())) for name, spot in ends.items()])
    return {}


def _draw_guide(axes: Axes, guide: Line, window: Window) -> list[Label]:
    axes.plot(floats(guide.x), floats(guide.y), color=MUTED, linewidth=0.8, linestyle=_DASHES)
    spot = window.spot_along(guide)
    return [Label(*spot, guide.name, MUTED, on_line=True)] if guide.name and spot else []


def _draw_bands(axes: Axes, bands: Sequence[Band]) -> dict[str, Artist]:
    """The widest is the palest and lies underneath, so that each is seen in the shade that the legend shows."""
    drawn: dict[str, Artist] = {}
    widest_first = sorted(bands, key=lambda band: -np.nansum(floats(band.high) - floats(band.low)))
    for band, shade in zip(widest_first, cycle(("#dbe7f4", "#adc8e6", "#86add8")), strict=False):
        x, low, high = floats(band.x), floats(band.low), floats(band.high)
        stroke = 8 if len(x) == 1 else 0  # a single interval has no area
        drawn[band.name] = axes.fill_between(
            x, low, high, color=shade, linewidth=stroke, zorder=0.2, rasterized=len(x) > _MOST_VECTOR_MARKS
        )
    return drawn


def _draw_stems(axes: Axes, stems: Stems) -> None:
    x, y = floats(stems.x), floats(stems.y)
    few = len(x) <= _MOST_CAPPED_STEMS
    # One broken line draws far faster than a line for each stem.
    heights = np.outer(y, [0, 1, np.nan]).ravel()
    axes.plot(np.repeat(x, 3), heights, color=BLUE, lw=1.2 if few else 0.6, rasterized=len(x) > _MOST_VECTOR_MARKS)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    if few:
        axes.plot(x, y, "o", color=BLUE, markersize=3.5, markeredgewidth=0)


def _draw_rule(axes: Axes, rule: Rule, window: Window) -> list[Label]:
    draw = axes.axvline if rule.axis == "x" else axes.axhline
    draw(rule.at, color=MUTED, linewidth=0.8, linestyle=_DASHES)
    x, y = window.end_of(rule)
    return [Label(x, y, rule.name, MUTED, on_line=True)] if rule.name and window.shows(x, y).all() else []
