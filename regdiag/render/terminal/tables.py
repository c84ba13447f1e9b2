"""A fitted block as a rich table. The widths are fixed beforehand, because rich would cut numbers to make room."""

from rich.box import Box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from regdiag.render.blocks import GAP, Block, FittedColumn

_RULE_UNDER_HEADINGS = Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


def rich_table(block: Block) -> Table:
    """rich is slow for each cell, so it is given each column as one tall cell."""
    table = Table(box=_RULE_UNDER_HEADINGS, show_edge=False, padding=0, header_style="")
    folded = [[_lines(cell, column) for cell in column.cells] for column in block]
    heights = [max(map(len, row)) for row in zip(*folded, strict=True)]
    bodies = []
    for place, (column, cells) in enumerate(zip(block, folded, strict=True)):
        margin = " " * (GAP - 1) if place else ""  # the box supplies one space
        heading = [_justified(line, column) for line in column.lines(column.heading)]
        body = [line for cell, height in zip(cells, heights, strict=True) for line in (cell + [""] * height)[:height]]
        table.add_column(_stacked(heading, margin), width=len(margin) + column.width, no_wrap=True)
        bodies.append(_stacked(body, margin))
    if heights:
        table.add_row(*bodies)
    return table


def _lines(cell: str, column: FittedColumn) -> list[str]:
    filler = " " * len(column.filler(cell))
    return [_justified(line + filler, column) for line in column.lines(cell)]


def _justified(line: str, column: FittedColumn) -> str:
    return line if column.is_text else " " * (column.width - cell_len(line)) + line


def _stacked(lines: list[str], margin: str) -> Text:
    return Text("\n".join(margin + line for line in lines))
