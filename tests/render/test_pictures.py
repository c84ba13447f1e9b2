import io
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from regdiag.figures import Line, Plot, Points, Rule
from regdiag.render.pictures.panels import HEIGHT, WIDTH, draw_panel, panel_svg
from regdiag.render.pictures.sheet import write_sheet
from regdiag.render.pictures.style import Box, house_style, new_canvas
from regdiag.render.window import Window

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def sheet(report, format):
    sink = io.BytesIO()
    write_sheet(report, format, sink)
    return sink.getvalue()


def label_boxes(plot):
    with house_style():
        canvas = new_canvas(WIDTH, HEIGHT)
        draw_panel(canvas, Box(0, 0, WIDTH, HEIGHT), plot)
        return [text.get_window_extent() for text in canvas.axes[0].texts]


@pytest.mark.parametrize(("format", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_the_same_report_gives_the_same_bytes_and_missing_glyphs_no_warning(report_saying, format, signature):
    first, second = (sheet(report_saying("中文 $\\nonsense$"), format) for _ in range(2))
    assert first.startswith(signature)
    assert first == second


def test_the_sheet_shows_every_figure_and_the_note(make_report, figures, awkward_figures):
    report = make_report(figures=[*figures, *awkward_figures], figures_note="A sample.")
    texts = set(ElementTree.fromstring(sheet(report, "svg")).itertext())
    assert {figure.title for figure in report.figures} | {"A sample.", "2000-03", "95% band", "1974"} <= texts


def test_labels_of_crowded_points_do_not_overlap():
    crowd = Points([5] * 6, [5] * 6, [f"row {row}" for row in range(1000, 1006)])
    boxes = label_boxes(Plot("", "", "", [Points([0, 10], [0, 10]), crowd]))
    assert len(boxes) == 6
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_many_lines_are_named_at_their_ends_without_overlap():
    lines = [Line([0.01, 1], [1 + place / 100, 0], f"term {place}") for place in range(12)]
    boxes = label_boxes(Plot("", "", "", lines, "log"))
    assert len(boxes) == 12
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_crowd_of_points_is_rasterised():
    x, y = np.random.default_rng(0).normal(size=(2, 5000))
    assert len(panel_svg(Plot("", "", "", [Points(x, y)]))) < 200_000


def test_a_rule_widens_the_window_and_a_guide_does_not():
    layers = [Points([0, 10], [0, 1]), Rule("y", 10), Line([-99, 99], [-99, 99], guide=True)]
    assert Window.of(Plot("", "", "", layers)) == Window((-0.5, 10.5), (-0.5, 10.5), log_x=False)
