"""Telling data from the notes that people write below them."""

import re
from collections.abc import Sequence

import numpy as np

from regdiag.numerics.arrow import matches, texts
from regdiag.sources.cells.numbers import numbers_in
from regdiag.sources.options import ReadOptions
from regdiag.sources.table import Row


def rows_before_notes(rows: Sequence[Row], width: int, number_columns: Sequence[int], options: ReadOptions) -> int:
    """How many of a table's last rows remain once its trailing notes are gone."""
    for columns in (number_columns, ()):  # where that would leave nothing, the numbers are just missing
        end = len(rows)
        while end and not _is_data(rows, end - 1, width, columns, options):
            end -= 1
        if end:
            return end
    return len(rows)


def _is_data(rows: Sequence[Row], index: int, width: int, number_columns: Sequence[int], options: ReadOptions) -> bool:
    row = rows[index]
    cells = [row[column].strip() for column in number_columns if column < len(row)]
    filled = [cell for cell in cells if cell not in options.missing_numbers]
    is_number = matches(texts(filled), "(?i)^(true|false)$") | ~np.isnan(numbers_in(texts(filled), "."))
    if len(row) != width:
        starts_alike = index > 0 and len(rows[index - 1]) == width and _starts_like(row, rows[:index])
        return starts_alike or bool(is_number.any() and (is_number.all() or len(row) > width))
    return bool(is_number.any()) or not cells or (is_mostly_filled(row) and not filled)


def is_mostly_filled(row: Row) -> bool:
    return 2 * sum(bool(cell.strip()) for cell in row) > len(row)


def _starts_like(row: Row, above: Sequence[Row]) -> bool:
    """Whether a ragged row begins as the data do."""

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "9", cell.strip())

    start = shape(row[0])
    return bool(start) and any(shape(other[0]).startswith(start) for other in above if len(other) != len(row))
