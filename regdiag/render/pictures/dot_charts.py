"""A DotChart on matplotlib axes."""

import numpy as np
from matplotlib.axes import Axes

from regdiag.figures import DotChart
from regdiag.render.pictures.plots import round_ticks
from regdiag.render.pictures.style import BLUE, MUTED, SMALL_SIZE, text_width
from regdiag.render.text import shortened
from regdiag.render.window import dot_chart_range, floats

_LONGEST_NAME = 28
_NAME_GAP = 5


def names_width(chart: DotChart) -> float:
    widths = (text_width(shortened(name, _LONGEST_NAME), SMALL_SIZE) for name in chart.names)
    return max(widths, default=0) + _NAME_GAP


def draw_dot_chart(axes: Axes, chart: DotChart) -> None:
    values = floats(chart.values)
    lines = np.arange(len(values))
    axes.set_xlim(dot_chart_range(chart))
    axes.set_ylim(len(values) - 0.3, -0.7)
    axes.xaxis.set_major_locator(round_ticks())
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.axvline(0, color=MUTED, linewidth=0.8)
    if len(chart.intervals):
        lows, highs = floats(chart.intervals).reshape(-1, 2).T
        axes.hlines(lines, lows, highs, color=BLUE, linewidth=1.4)
        axes.plot(values, lines, "o", color=BLUE, markersize=4)
    else:
        thickness = min(14, 0.65 * axes.bbox.height / (len(values) + 0.4))
        axes.hlines(lines, 0, values, color=BLUE, linewidth=thickness)
    # Plain text costs a fraction of what ticks do.
    left = -_NAME_GAP / axes.bbox.width
    for line, name in enumerate(chart.names):
        shown = shortened(name, _LONGEST_NAME)
        axes.text(left, line, shown, transform=axes.get_yaxis_transform(), size=SMALL_SIZE, ha="right", va="center")
