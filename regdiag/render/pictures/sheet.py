"""All of a report's figures on one sheet."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

from regdiag.errors import UserError
from regdiag.figures import Figure
from regdiag.render.pictures.fonts import words_in
from regdiag.render.pictures.panels import HEIGHT, WIDTH, characters_within, draw_panel, least_height
from regdiag.render.pictures.style import TEXT_SIZE, Box, Canvas, house_style, new_canvas, write
from regdiag.render.wrapping import fitted_lines
from regdiag.report import Report

_MARGIN = 12
_INDENT = _MARGIN + 8
_HEADING_SIZE = 13
_LINE_SPACING = 1.3
_LONE_PANEL_SCALE = 1.4
_DPI_BY_COLUMNS = {1: 200, 2: 180, 3: 150, 4: 125}  # the time to rasterise grows with the area of the sheet

# A date would make each run's bytes differ, and PNG's usual compression takes longer than the drawing.
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def write_sheet(report: Report, format: str, sink: BinaryIO) -> None:
    """`format` is png, svg or pdf."""
    canvas, columns = draw_sheet(report), len({box.left for box in _arrange(report.figures)})
    with house_style():
        canvas.savefig(sink, format=format, dpi=_DPI_BY_COLUMNS[columns], **_SAVE_OPTIONS[format])


def draw_sheet(report: Report) -> Canvas:
    """Raise UserError if the report has no figures."""
    if not report.figures:
        raise UserError(f"This report has nothing to plot. {report.figures_note}".strip())
    boxes = _arrange(report.figures)
    width = max(box.left + box.width for box in boxes) + 2 * _MARGIN
    usable_width = width - 2 * _INDENT
    title = fitted_lines(report.title, characters_within(usable_width, _HEADING_SIZE, bold=True), most=3)
    remarks = [
        line
        for remark in (" · ".join(report.facts), report.figures_note)
        for line in fitted_lines(remark, characters_within(usable_width, TEXT_SIZE), most=4)
    ]
    remarks_top = _INDENT + _LINE_SPACING * _HEADING_SIZE * len(title) + 2
    panels_top = remarks_top + _LINE_SPACING * TEXT_SIZE * len(remarks) + 8
    words = [*title, *remarks, *(word for figure in report.figures for word in words_in(figure))]
    with house_style("".join(words)):
        canvas = new_canvas(width, panels_top + max(box.top + box.height for box in boxes) + _MARGIN)
        write(canvas, _INDENT, _INDENT, "\n".join(title), _HEADING_SIZE, bold=True)
        write(canvas, _INDENT, remarks_top, "\n".join(remarks), TEXT_SIZE)
        for box, figure in zip(boxes, report.figures, strict=True):
            draw_panel(canvas, box._replace(left=box.left + _MARGIN, top=box.top + panels_top), figure)
    return canvas


def _arrange(figures: Sequence[Figure]) -> list[Box]:
    """A grid that is about square, filled in reading order. A long dot chart takes two cells of its column."""
    if len(figures) == 1:
        return [Box(0, 0, _LONE_PANEL_SCALE * WIDTH, _LONE_PANEL_SCALE * max(HEIGHT, least_height(figures[0])))]
    spans = [math.ceil(least_height(figure) / HEIGHT) for figure in figures]
    columns = 3 if sum(spans) == len(spans) == 3 else min(math.ceil(math.sqrt(sum(spans))), max(_DPI_BY_COLUMNS))
    filled = [0] * columns
    boxes = []
    for span in spans:
        column = filled.index(min(filled))
        boxes.append(Box(column * WIDTH, filled[column] * HEIGHT, WIDTH, span * HEIGHT))
        filled[column] += span
    return boxes
