"""A DotChart as lines of text: a name, a bar or an interval, and the value."""

import math
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from regdiag.figures import DotChart
from regdiag.render.cells import spell
from regdiag.render.text import shortened
from regdiag.render.window import dot_chart_range
from regdiag.render.wrapping import wrap
from regdiag.report import Column


def dot_chart_lines(chart: DotChart, digits: int, width: int) -> Iterator[Text]:
    names = [shortened(name, width // 3) for name in chart.names]
    values = [spell(value, Column(""), digits) for value in chart.values]
    names_width = min(max(map(cell_len, names), default=0), width // 3)
    values_width = max(map(len, values), default=0)
    length = max(width - names_width - values_width - 4, 2)
    left, right = dot_chart_range(chart)

    def place(value: float) -> int:
        return round((min(max(value, left), right) - left) / (right - left) * (length - 1))

    zero = place(0) if left <= 0 <= right else None
    for line, value in enumerate(chart.values):
        track = ["│" if cell == zero else " " for cell in range(length)]
        if chart.intervals:
            low, high = chart.intervals[line]
            if not math.isnan(low) and not math.isnan(high):
                for cell in range(place(low), place(high) + 1):
                    track[cell] = "┼" if cell == zero else "─"
            if math.isfinite(value):
                track[place(value)] = "●"
        elif math.isfinite(value):
            for cell in range(place(value), place(0), -1 if value > 0 else 1):
                track[cell] = "▇"
        name = set_cell_size(names[line], names_width)
        yield Text.assemble(name, "  ", ("".join(track), "blue"), "  ", values[line].rjust(values_width))
    margin = " " * (names_width + 2)
    least, most = (spell(end, Column(""), digits) for end in (left, right))
    yield Text(margin + (least + most.rjust(length - len(least)) if zero is None else " " * zero + "0"))
    yield from (Text(margin + line.center(length)) for line in wrap(chart.x_label, length))
