"""Fitting a table to the screen without cutting a number.

rich would shorten any cell to make room, so the widths are settled here and handed to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.table import Table as RichTable
from rich.text import Text

from regdiag.render.cells import decimal_padding, spell_columns
from regdiag.render.terminal.wrapping import wrap
from regdiag.render.text import printable
from regdiag.report import Column, Table

_GAP = 2
_NARROWEST_TEXT = 16
_RULE_UNDER_HEADINGS = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


@dataclass(frozen=True)
class _SpeltColumn:
    heading: str
    cells: Sequence[str]
    is_text: bool
    widths: tuple[int, int, int]
    """With nothing folded, with the heading folded, and with text cells folded too."""


def fitted_tables(table: Table, digits: int, width: int) -> Iterator[RichTable]:
    """The table in one block if it can be made to fit, or else in several that each repeat the first column."""
    names, *others = map(_measured, table.columns, spell_columns(table, digits))
    if _span([column.widths[-1] for column in (names, *others)]) <= width:
        yield _block([names, *others], width)
        return
    # Further blocks are needed anyway, so names are given the room to stay whole.
    names_width = max(names.widths[-1], min(names.widths[1], width // 2))
    block: list[_SpeltColumn] = []
    for column in others:
        if block and _span([names_width, *(other.widths[-1] for other in (*block, column))]) > width:
            yield _block([names, *block], width)
            block = []
        block.append(column)
    yield _block([names, *block], width)


def _measured(column: Column, cells: list[str]) -> _SpeltColumn:
    is_text = column.kind == "text"
    if not is_text:
        cells = [cell + " " * padding for cell, padding in zip(cells, decimal_padding(cells), strict=True)]
    heading = printable(column.heading)
    body = max([1, *map(cell_len, cells)])
    heading_word = min(max(map(cell_len, heading.split(" "))), _NARROWEST_TEXT)
    folded_body = min(body, _NARROWEST_TEXT) if is_text else body
    widths = (max(body, cell_len(heading)), max(body, heading_word), max(folded_body, heading_word))
    return _SpeltColumn(heading, cells, is_text, widths)


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _narrowed(columns: Sequence[_SpeltColumn], width: int) -> list[int]:
    """Fold headings first and text after, always taking from the column that has most to give."""
    widths = [min(column.widths[0], max(width, column.widths[-1])) for column in columns]
    for stage in (1, 2):
        while _span(widths) > width:
            slack = [now - column.widths[stage] for now, column in zip(widths, columns, strict=True)]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
    return widths


def _block(columns: Sequence[_SpeltColumn], width: int) -> RichTable:
    widths = _narrowed(columns, width)
    block = RichTable(box=_RULE_UNDER_HEADINGS, show_edge=False, padding=0, header_style="", border_style="dim")
    for place, (column, room) in enumerate(zip(columns, widths, strict=True)):
        # The box puts one space between columns, and the rest of the gap goes into the column.
        margin = " " * (_GAP - 1) if place else ""
        block.add_column(_cell(column.heading, column, room, margin), width=len(margin) + room, no_wrap=True)
    margins = ["", *[" " * (_GAP - 1)] * (len(columns) - 1)]
    for row in zip(*(column.cells for column in columns), strict=True):
        block.add_row(*map(_cell, row, columns, widths, margins))
    return block


def _cell(content: str, column: _SpeltColumn, room: int, margin: str) -> Text:
    lines = [content] if cell_len(content) <= room else wrap(content, room)
    return Text("\n".join(margin + ("" if column.is_text else " " * (room - cell_len(line))) + line for line in lines))
