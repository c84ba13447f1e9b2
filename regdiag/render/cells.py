"""How cells and verdicts are spelt, in every format that people read."""

import math
import re

from regdiag import formatting
from regdiag.render.text import printable
from regdiag.report import Bracketed, Cell, Column, Starred, Status, Table

DEFAULT_DIGITS = 4
UNDEFINED = "–"

STATUS_WORDS: dict[Status, str] = {
    "violated": "VIOLATED",
    "caution": "caution",
    "ok": "ok",
    "not_checked": "not checked",
}

_NUMERAL = re.compile(r"(?:< |\()?-?[0-9]+((?:\.[0-9]+)?(?:e[+-][0-9]+)?\)?\**)")


def spell(cell: Cell, column: Column, digits: int) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if cell is None or not math.isfinite(cell):
        return UNDEFINED
    if isinstance(cell, Bracketed):
        return f"({formatting.number(cell, digits)})"
    if isinstance(cell, Starred):
        return formatting.number(cell, digits) + cell.stars
    if column.kind == "p":
        return _p_value(cell, digits)
    if column.kind == "statistic" and digits <= DEFAULT_DIGITS and abs(cell) < 1e6:
        return f"{cell:z.2f}"
    if isinstance(cell, int) or (column.kind == "integer" and cell == int(cell)):
        return str(int(cell))
    return formatting.number(cell, digits)


def spell_columns(table: Table, digits: int) -> list[list[str]]:
    return [[spell(row[place], column, digits) for row in table.rows] for place, column in enumerate(table.columns)]


def fraction(cell: str) -> str | None:
    """What follows the units digit, by which a column lines up. None if the cell is not a number."""
    found = _NUMERAL.fullmatch(cell)
    return found[1] if found else None


def _p_value(p: float, digits: int) -> str:
    """Three decimals, unless more digits than usual were asked for."""
    if digits > DEFAULT_DIGITS and p > 0:
        return formatting.number(p, digits)
    return formatting.p_value(p) if p < 0.001 else f"{p:.3f}"
