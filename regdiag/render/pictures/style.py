"""The look of every picture. Lengths are in points."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from regdiag.render.pictures.fonts import families_for

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#e6e9ed"
BLUE = "#2f6db0"
RED = "#c0362c"
LINE_COLOURS = ("#d9730d", "#2f6db0", "#23876b", "#8856a7", "#c0362c", "#8c6d31", "#d1589b", "#1b9aaa", "#52606d")

TITLE_SIZE = 10.0
TEXT_SIZE = 8.5
SMALL_SIZE = 7.5

_SETTINGS = {
    "font.size": TEXT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a name such as $a_b$ stays text
    "text.hinting": "none",  # so that measured widths hold at any resolution
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # spares a costly search for the title's place
    "axes.formatter.limits": (-4, 6),
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": SMALL_SIZE,
    "ytick.labelsize": SMALL_SIZE,
    "xtick.major.width": 0.6,
    "ytick.left": False,
    "ytick.major.pad": 1,
    "legend.fontsize": SMALL_SIZE,
    "legend.edgecolor": "none",
    "svg.fonttype": "none",
    "svg.hashsalt": "regdiag",  # or the ids in an SVG would be random
}


class Canvas(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows matplotlib's own figures only once pyplot has been used."""
        png = io.BytesIO()
        with house_style():
            self.savefig(png, format="png", dpi=100)
        return png.getvalue()


class Box(NamedTuple):
    """Measured from the top left corner of the canvas."""

    left: float
    top: float
    width: float
    height: float


@contextmanager
def house_style(text: str = "") -> Iterator[None]:
    """Also sets aside the user's matplotlibrc, so that the same report gives the same picture.

    `text` is what will be written, for which fonts are found.
    """
    settings = _SETTINGS | {"font.family": families_for(text)}
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        yield


def new_canvas(width: float, height: float) -> Canvas:
    """At 72 dots an inch, so that matplotlib's pixels are points until it is saved."""
    return Canvas(figsize=(width / 72, height / 72), dpi=72)


def add_axes(canvas: Canvas, box: Box) -> Axes:
    width, height = canvas.bbox.size
    return canvas.add_axes(
        (box.left / width, 1 - (box.top + box.height) / height, box.width / width, box.height / height)
    )


def write(canvas: Canvas, left: float, top: float, text: str, size: float, *, bold: bool = False) -> None:
    width, height = canvas.bbox.size
    colour, weight = (INK, "bold") if bold else (MUTED, "normal")
    canvas.text(left / width, 1 - top / height, text, size=size, color=colour, weight=weight, va="top")


def text_width(text: str, size: float) -> float:
    return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0])
