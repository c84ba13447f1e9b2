"""Plots as plain data, for any renderer to draw."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct
from numpy.typing import ArrayLike

Scale: TypeAlias = Literal["linear", "log", "integer", "days"]
"""Days count from 1970-01-01 and are shown as dates."""


class Points(Struct, frozen=True):
    x: ArrayLike
    y: ArrayLike
    labels: Sequence[str] = ()
    """If given, one for each point, and the points stand out from the others."""


class Line(Struct, frozen=True):
    """NaN breaks the line. A guide is a reference, such as a limit or a contour, and does not widen the axes."""

    x: ArrayLike
    y: ArrayLike
    name: str = ""
    guide: bool = False


class Band(Struct, frozen=True):
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    name: str = ""


class Stems(Struct, frozen=True):
    """Vertical strokes from zero."""

    x: ArrayLike
    y: ArrayLike


class Rule(Struct, frozen=True):
    """A guide right across the plot at one value of an axis, which is widened to show it."""

    axis: Literal["x", "y"]
    at: float
    name: str = ""


Layer: TypeAlias = Points | Line | Band | Stems | Rule


class Plot(Struct, frozen=True):
    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    x_scale: Scale = "linear"
    topic: str = ""
    """The topic of the finding that this plot illustrates."""


class DotChart(Struct, frozen=True):
    """Named values, one a line: with intervals if they are given, and otherwise as bars from zero."""

    title: str
    x_label: str
    names: Sequence[str]
    values: Sequence[float]
    intervals: Sequence[tuple[float, float]] = ()
    topic: str = ""
    shows_zero: bool = True
    """Bars start there, and a coefficient's interval is read against it."""


Figure: TypeAlias = Plot | DotChart
