"""Plots in braille dots, drawn by uniplot. A letter marks whatever has a name, and the names stand beneath."""

import math
import string
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from rich.text import Text
from uniplot import plot_to_string

from regdiag.figures import Band, Line, Plot, Points, Rule, Stems
from regdiag.render.text import shortened
from regdiag.render.window import Range, Window, floats
from regdiag.render.wrapping import pack, wrap

_HEIGHT = 14
_LONGEST_NAME = 26
_REACH = 20  # in windows; uniplot visits every dot of a line, in view or not


class _Series(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    colour: str
    joined: bool = True


def plot_lines(plot: Plot, width: int) -> Iterator[Text]:
    window = Window.of(plot)
    y_labels = {_row(window.up(at).item()): label for at, label in ticks("linear", window.y, most=7)}
    margin = max(map(len, y_labels.values()), default=0)
    columns = max(width - margin - len(" ││"), 2)
    canvas = _canvas(plot, window, columns)

    key = []
    letters = string.ascii_uppercase + string.ascii_lowercase
    for letter, ((row, column), names) in zip(letters, _names_by_cell(plot, window, columns).items(), strict=False):
        canvas[row] = Text.assemble(canvas[row][:column], (letter, "bold red"), canvas[row][column + 1 :])
        key += wrap(f"{letter}: {', '.join(dict.fromkeys(names))}", width)
    for rule in plot.layers:
        if isinstance(rule, Rule) and rule.name:
            key += wrap(f"│ {rule.name}" if rule.axis == "x" else f"─ {rule.name} (at {rule.at:.3g})", width)

    indent = " " * (margin + 1)
    yield from map(Text, wrap(plot.y_label, width))
    yield from (Text.assemble(y_labels.get(row, "").rjust(margin), " ", line) for row, line in enumerate(canvas))
    yield Text(indent + _x_labels(plot, window, columns))
    yield from (Text(indent + line.center(columns + 2)) for line in wrap(plot.x_label, columns))
    yield from map(Text, pack(key, width, gap="   "))


def _row(up: float) -> int:
    """Rows and columns count the frame."""
    return _HEIGHT - min(int(up * _HEIGHT), _HEIGHT - 1)


def _column(across: float, columns: int) -> int:
    return 1 + min(int(across * columns), columns - 1)


def _x_labels(plot: Plot, window: Window, columns: int) -> str:
    line = ""
    for at, label in ticks(plot.x_scale, window.x, most=max(columns // 9, 3)):
        start = max(min(_column(window.across(at).item(), columns) - len(label) // 2, columns + 2 - len(label)), 0)
        if not line or start >= len(line) + 2:
            line = line.ljust(start) + label
    return line


def _canvas(plot: Plot, window: Window, columns: int) -> list[Text]:
    # uniplot needs a point to draw anything, so there is always one out of view.
    series = [_Series([-1.0], [-1.0], "blue", joined=False)]
    series += [piece for whole in _series(plot) for piece in _unbroken_shares(whole, window)]
    rules = [layer for layer in plot.layers if isinstance(layer, Rule) and window.shows(*window.end_of(layer)).all()]
    drawing = plot_to_string(
        xs=[piece.x for piece in series],
        ys=[piece.y for piece in series],
        lines=[piece.joined for piece in series],
        color=[piece.colour for piece in series],
        x_min=0,
        x_max=1,
        y_min=0,
        y_max=1,
        x_labels=False,
        y_labels=False,
        x_gridlines=[window.across(rule.at).item() for rule in rules if rule.axis == "x"],
        y_gridlines=[window.up(rule.at).item() for rule in rules if rule.axis == "y"],
        character_set="braille",
        height=_HEIGHT,
        width=columns,
    )
    return [Text.from_ansi(line) for line in drawing.split("\n")]


def _series(plot: Plot) -> Iterator[_Series]:
    for layer in plot.layers:
        match layer:
            case Points(x, y):
                yield _Series(x, y, "blue", joined=False)
            case Line(x, y):
                yield _Series(x, y, "green" if layer.guide else "yellow")
            case Band(x, low, high):
                yield from (_Series(x, edge, "cyan") for edge in (low, high))
            case Stems(x, y):
                # One stroke that runs along zero and up and down each stem.
                yield _Series(np.repeat(floats(x), 3), np.outer(floats(y), [0, 1, 0]), "blue")


def _unbroken_shares(series: _Series, window: Window) -> Iterator[_Series]:
    """The stretches that can be drawn, as shares of the window."""
    across, up = np.clip([window.across(series.x), window.up(series.y)], -_REACH, _REACH)
    drawable = np.flatnonzero(~np.isnan(across + up))
    stretches = np.split(drawable, np.flatnonzero(np.diff(drawable) > 1) + 1) if series.joined else [drawable]
    for stretch in filter(len, stretches):
        yield _Series(across[stretch], up[stretch], series.colour, series.joined and len(stretch) > 1)


def _names_by_cell(plot: Plot, window: Window, columns: int) -> dict[tuple[int, int], list[str]]:
    names: dict[tuple[int, int], list[str]] = {}
    for x, y, name in _named_spots(plot, window):
        if window.shows(x, y).all():
            cell = _row(window.up(y).item()), _column(window.across(x).item(), columns)
            names.setdefault(cell, []).append(shortened(name, _LONGEST_NAME))
    return names


def _named_spots(plot: Plot, window: Window) -> Iterator[tuple[float, float, str]]:
    lines, guides = [], []
    for layer in plot.layers:
        match layer:
            case Points(x, y, labels):
                yield from zip(floats(x), floats(y), labels, strict=False)
            case Line(guide=False):
                lines.append(layer)
            case Line():
                guides.append(layer)
            case Band(x, _, high, name):
                guides.append(Line(x, high, name))
    yield from ((*spot, name) for name, spot in window.named_ends(lines).items())
    yield from ((*spot, guide.name) for guide in guides if guide.name and (spot := window.spot_along(guide)))


Tick: TypeAlias = tuple[float, str]

_DAYS_IN = {"Y": 365.25, "M": 30.44, "D": 1, "m": 1 / 1440, "s": 1 / 86_400}


def ticks(scale: str, limits: Range, most: int) -> list[Tick]:
    """Axis labels. uniplot's own show 0.000005 as 0.0, and overflow on dates before 1678."""
    low, high = limits
    if scale == "days":
        return _dates(low, high, most)
    if scale == "log" and high > 20 * low:
        powers = _round_values(math.log10(low), math.log10(high), most, least_step=1)
        return [(10.0**power, f"{10.0**power:g}") for power in powers]
    values = _round_values(low, high, most, least_step=1 if scale == "integer" else 0)
    return [(value, f"{value:.14g}") for value in values]


def _round_values(low: float, high: float, most: int, least_step: float) -> list[float]:
    rough = max((high - low) / most, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return [multiple * step for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _dates(low: float, high: float, most: int) -> list[Tick]:
    unit = next((unit for unit, days in _DAYS_IN.items() if high - low >= 2.5 * days), "s")
    origin = 1970 if unit == "Y" else 0  # so that years come out round
    counts = _round_values(origin + low / _DAYS_IN[unit], origin + high / _DAYS_IN[unit], most, least_step=1)
    moments = (np.array(counts, np.int64) - origin).astype(f"datetime64[{unit}]")
    days = moments.astype("datetime64[s]").astype(np.int64) * _DAYS_IN["s"]
    return [(float(day), str(moment).replace("T", " ")) for day, moment in zip(days, moments, strict=True)]
