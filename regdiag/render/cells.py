"""How cells and verdicts are spelt, in every format that people read."""

import math
import re
from collections.abc import Sequence

from regdiag import phrasing
from regdiag.render.text import printable
from regdiag.report import Cell, Column, Status, Table

UNDEFINED = "–"

STATUS_WORDS: dict[Status, str] = {
    "violated": "VIOLATED",
    "caution": "caution",
    "ok": "ok",
    "not_checked": "not checked",
}

_NUMERAL = re.compile(r"((?:< )?-?[0-9]+)((?:\.[0-9]+)?(?:e[+-][0-9]+)?)")


def spell(cell: Cell, column: Column, digits: int) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if cell is None or not math.isfinite(cell):
        return UNDEFINED
    if column.kind == "p":
        return phrasing.p_value(cell, max(2, digits - 1))
    if isinstance(cell, int) or (column.kind == "integer" and cell == int(cell)):
        return str(int(cell))
    return phrasing.number(cell, digits)


def spell_rows(table: Table, digits: int) -> list[list[str]]:
    return [
        [spell(cell, column, digits) for cell, column in zip(row, table.columns, strict=True)] for row in table.rows
    ]


def spell_columns(table: Table, digits: int) -> list[list[str]]:
    return [[spell(row[place], column, digits) for row in table.rows] for place, column in enumerate(table.columns)]


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell) is not None


def decimal_padding(cells: Sequence[str]) -> list[int]:
    """How many places to add after each right-aligned cell so that the decimal points line up."""
    tails = [len(found[2]) if (found := _NUMERAL.fullmatch(cell)) else None for cell in cells]
    longest = max((tail for tail in tails if tail is not None), default=0)
    return [0 if tail is None else longest - tail for tail in tails]
