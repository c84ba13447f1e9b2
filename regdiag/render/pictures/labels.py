"""Putting names beside points so that they cover neither one another nor the points they name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from regdiag.numerics.arrays import Floats
from regdiag.render.pictures.style import SMALL_SIZE, text_width
from regdiag.render.text import shortened

_LONGEST = 24
_LONGEST_AT_END = 16
_HEIGHT = SMALL_SIZE + 2
_DISTANCES = (4, 13, 23, 34, 46)
_DIRECTIONS = ((1, 0), (-1, 0), (0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7), (0, 1), (0, -1))


class Label(NamedTuple):
    x: float
    y: float
    text: str
    colour: str
    on_line: bool = False


def place_labels(axes: Axes, labels: Sequence[Label], obstacles: Sequence[Bbox]) -> None:
    """Earlier labels choose first. One that finds no free place nearby is left out."""
    spots = [axes.transData.transform((label.x, label.y)) for label in labels]
    taken = [*obstacles, *(Bbox.from_bounds(x - 2.5, y - 2.5, 5, 5) for x, y in spots)]
    for label, (x, y) in zip(labels, spots, strict=True):
        text = shortened(label.text, _LONGEST)
        directions = _DIRECTIONS[2:] if label.on_line else _DIRECTIONS
        if found := _free_place(x, y, text_width(text, SMALL_SIZE) + 2, directions, axes.bbox.padded(4), taken):
            box, distance = found
            taken.append(box)
            _annotate(axes, label._replace(text=text), (x, y), box, leader=distance > _DISTANCES[0])


def label_line_ends(axes: Axes, labels: Sequence[Label]) -> None:
    """Widen the axes for a column of names beside the lines' ends. If not all fit, those farthest from zero stay."""
    frame = axes.bbox.frozen()
    kept = sorted(labels, key=lambda label: -abs(label.y))[: int(frame.height // _HEIGHT)]
    on_left = axes.transData.transform((kept[0].x, kept[0].y))[0] < frame.intervalx.mean()
    kept = [label._replace(text=shortened(label.text, _LONGEST_AT_END)) for label in sorted(kept, key=lambda k: k.y)]
    widths = [text_width(label.text, SMALL_SIZE) + 2 for label in kept]

    gutter = max(widths) + 2
    extra = gutter * frame.width / (frame.width - gutter)
    edges = (frame.x0 - extra, frame.x1) if on_left else (frame.x0, frame.x1 + extra)
    left, right = axes.transData.inverted().transform([(edge, frame.y0) for edge in edges])[:, 0]
    axes.set_xlim(left, right)

    spots = axes.transData.transform([(label.x, label.y) for label in kept])
    bottoms = _spread(spots[:, 1] - _HEIGHT / 2, frame.y0, frame.y1 - _HEIGHT)
    for label, (x, y), width, bottom in zip(kept, spots, widths, bottoms, strict=True):
        box = Bbox.from_bounds(frame.x0 + gutter - width if on_left else frame.x1 - gutter, bottom, width, _HEIGHT)
        _annotate(axes, label, (x, y), box, leader=True)


def _spread(wanted: Floats, lowest: float, highest: float) -> Floats:
    """Rising places at least a label's height apart: the mean of pushing crowds up and pushing them down."""
    steps = _HEIGHT * np.arange(len(wanted))
    slack = wanted - steps
    middle = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return np.asarray(np.clip(middle, lowest, highest - steps[-1]) + steps)


def _free_place(
    x: float, y: float, width: float, directions: Sequence[tuple[float, float]], frame: Bbox, taken: Sequence[Bbox]
) -> tuple[Bbox, float] | None:
    lefts, bottoms, rights, tops = np.array([box.extents for box in taken]).T
    for distance in _DISTANCES:
        for across, up in directions:
            left = x + across * distance + (np.sign(across) - 1) * width / 2
            bottom = y + up * distance + (np.sign(up) - 1) * _HEIGHT / 2
            right, top = left + width, bottom + _HEIGHT
            overlaps = (left < rights) & (right > lefts) & (bottom < tops) & (top > bottoms)
            if frame.contains(left, bottom) and frame.contains(right, top) and not overlaps.any():
                return Bbox.from_extents(left, bottom, right, top), distance
    return None


def _annotate(axes: Axes, label: Label, spot: tuple[float, float], box: Bbox, *, leader: bool) -> None:
    to_data = axes.transData.inverted().transform
    x, y = to_data(box.get_points().mean(axis=0))
    backing = {"boxstyle": "square,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
    axes.text(x, y, label.text, size=SMALL_SIZE, color=label.colour, ha="center", va="center", bbox=backing, zorder=6)
    if leader:
        end_x, end_y = to_data(np.clip(spot, box.min + np.array([0, 3]), box.max - np.array([0, 3])))
        axes.plot([label.x, end_x], [label.y, end_y], color=label.colour, linewidth=0.4, zorder=4)
