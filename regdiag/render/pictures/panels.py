"""One figure with its title and axis labels, in a box on a canvas.

Margins are fixed, because matplotlib's automatic layout would double the time.
"""

import io

from regdiag.figures import DotChart, Figure
from regdiag.render.pictures.dot_charts import draw_dot_chart, names_width
from regdiag.render.pictures.plots import draw_plot
from regdiag.render.pictures.style import TEXT_SIZE, TITLE_SIZE, Box, Canvas, add_axes, house_style, new_canvas, write
from regdiag.render.text import shortened
from regdiag.render.wrapping import fitted_lines

WIDTH = 330
HEIGHT = 245
_RASTER_DPI = 200

_EDGE, _LEFT, _RIGHT, _TOP, _BOTTOM = 8, 58, 16, 32, 42
_LINE_HEIGHTS = (10.0, 18.0)
_CHARACTER_WIDTH = 0.58  # on average, as a share of the font size
_BOLD_CHARACTER_WIDTH = 0.64


def least_height(figure: Figure) -> float:
    return _TOP + _BOTTOM + _LINE_HEIGHTS[0] * len(figure.names) if isinstance(figure, DotChart) else HEIGHT


def draw_panel(canvas: Canvas, box: Box, figure: Figure) -> None:
    title = fitted_lines(figure.title, characters_within(box.width - 2 * _EDGE, TITLE_SIZE, bold=True), most=2)
    write(canvas, box.left + _EDGE, box.top + _EDGE, "\n".join(title), TITLE_SIZE, bold=True)
    top = _TOP + 1.2 * TITLE_SIZE if len(title) > 1 else _TOP
    left = min(_EDGE + names_width(figure), box.width * 0.6) if isinstance(figure, DotChart) else _LEFT
    inner = Box(box.left + left, box.top + top, box.width - left - _RIGHT, box.height - top - _BOTTOM)
    axes = add_axes(canvas, inner)
    axes.set_xlabel(shortened(figure.x_label, characters_within(inner.width + 2 * _RIGHT, TEXT_SIZE)))
    if isinstance(figure, DotChart):
        draw_dot_chart(axes, figure)
    else:
        axes.set_ylabel(shortened(figure.y_label, characters_within(inner.height + _TOP, TEXT_SIZE)))
        draw_plot(axes, figure)


def characters_within(width: float, size: float, *, bold: bool = False) -> int:
    return int(width / size / (_BOLD_CHARACTER_WIDTH if bold else _CHARACTER_WIDTH))


def panel_svg(figure: Figure) -> bytes:
    height: float = HEIGHT
    if isinstance(figure, DotChart):
        roomy = _TOP + _BOTTOM + _LINE_HEIGHTS[1] * (len(figure.names) + 1)
        height = max(min(roomy, HEIGHT), least_height(figure))
    svg = io.BytesIO()
    with house_style():
        canvas = new_canvas(WIDTH, height)
        draw_panel(canvas, Box(0, 0, WIDTH, height), figure)
        canvas.savefig(svg, format="svg", dpi=_RASTER_DPI, metadata={"Date": None, "Creator": None})
    return svg.getvalue()
