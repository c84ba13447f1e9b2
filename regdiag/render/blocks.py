"""Fitting a table into a width without cutting a number."""

import sys
from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct
from rich.cells import cell_len

from regdiag.render.cells import fraction, spell_columns
from regdiag.render.text import printable
from regdiag.render.wrapping import wrap
from regdiag.report import Column, Table

GAP = 2
_NARROWEST_TEXT = 16


class FittedColumn(Struct, frozen=True):
    heading: str
    cells: Sequence[str]
    is_text: bool
    width: int
    longest_fraction: str
    """Empty if the numbers line up by their last digit rather than by their decimal point."""

    def lines(self, content: str) -> list[str]:
        return [content] if cell_len(content) <= self.width else wrap(content, self.width)

    def filler(self, cell: str) -> str:
        """The characters for which room is left after `cell`, to put its decimal point in line."""
        own = fraction(cell) if self.longest_fraction else None
        return "" if own is None else self.longest_fraction[len(own) :]


Block: TypeAlias = Sequence[FittedColumn]
_Spelt: TypeAlias = tuple[Column, Sequence[str]]


class _MeasuredColumn(Struct, frozen=True):
    heading: str
    cells: Sequence[str]
    is_text: bool
    longest_fraction: str
    whole: int
    heading_folded: int
    all_folded: int


def blocks(table: Table, digits: int, width: int) -> list[Block]:
    """The table in one block if it can be made to fit, or else in several that each repeat the first column."""
    names, *others = zip(table.columns, spell_columns(table, digits), strict=True)
    if whole := _fitted([names, *others], width):
        return [whole]
    halves = ([pair for pair in others if pair[0].is_secondary == is_secondary] for is_secondary in (False, True))
    found = [block for half in halves if half for block in _in_blocks(names, half, width)]
    return found or [_narrowed([_measured(*names, by_point=True)], width)]


def one_block(table: Table, digits: int, width: int) -> Block:
    """The whole table, as wide as it likes if it cannot be made to fit."""
    spelt = list(zip(table.columns, spell_columns(table, digits), strict=True))
    return _fitted(spelt, width) or _narrowed([_measured(*pair, by_point=True) for pair in spelt], sys.maxsize)


def width_of(block: Block) -> int:
    """In characters."""
    return _span([column.width for column in block])


def _fitted(spelt: Sequence[_Spelt], width: int) -> Block | None:
    """To make columns fit, headings are folded, then decimal points are let out of line, then text is folded."""
    aligned = [_measured(*pair, by_point=True) for pair in spelt]
    if _span([column.heading_folded for column in aligned]) <= width:
        return _narrowed(aligned, width)
    flush = [_measured(*pair, by_point=False) for pair in spelt]
    return _narrowed(flush, width) if _span([column.all_folded for column in flush]) <= width else None


def _in_blocks(first: _Spelt, others: Sequence[_Spelt], width: int) -> list[Block]:
    if whole := _fitted([first, *others], width):
        return [whole]
    names = _measured(*first, by_point=True)
    names_width = max(names.all_folded, min(names.heading_folded, width // 3))
    groups: list[list[_MeasuredColumn]] = [[]]
    for column in (_measured(*pair, by_point=True) for pair in others):
        if groups[-1] and _span([names_width, *(other.all_folded for other in (*groups[-1], column))]) > width:
            groups.append([])
        groups[-1].append(column)
    return [_narrowed([names, *group], width) for group in groups]


def _measured(column: Column, cells: Sequence[str], *, by_point: bool) -> _MeasuredColumn:
    is_text = column.kind == "text"
    fractions = [None] * len(cells) if is_text else list(map(fraction, cells))
    longest = max(filter(None, fractions), key=len, default="") if by_point else ""
    heading = printable(column.heading)
    heading_word = min(max(map(cell_len, heading.split(" "))), _NARROWEST_TEXT)
    numbers = {
        len(cell) + (len(longest) - len(own) if longest else 0)
        for cell, own in zip(cells, fractions, strict=True)
        if own is not None
    }
    words = set(map(cell_len, {cell for cell, own in zip(cells, fractions, strict=True) if own is None}))
    widths, folded_widths = numbers | words, numbers | {min(width, _NARROWEST_TEXT) for width in words}
    return _MeasuredColumn(
        heading,
        cells,
        is_text,
        longest,
        whole=max(1, cell_len(heading), *widths),
        heading_folded=max(1, heading_word, *widths),
        all_folded=max(1, heading_word, *folded_widths),
    )


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _narrowed(columns: Sequence[_MeasuredColumn], width: int) -> Block:
    """Take one character at a time from the column that has most to give."""
    widths = [min(column.whole, max(width, column.all_folded)) for column in columns]
    for floors in ([column.heading_folded for column in columns], [column.all_folded for column in columns]):
        while _span(widths) > width:
            slack = [now - floor for now, floor in zip(widths, floors, strict=True)]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
    return [
        FittedColumn(column.heading, column.cells, column.is_text, width, column.longest_fraction)
        for column, width in zip(columns, widths, strict=True)
    ]
