"""A sheet is written out as CSV, so that its titles, notes and totals meet the same rules."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CellError

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, from_numpy, text, texts
from regdiag.records import replace
from regdiag.sources.cells.labels import as_text
from regdiag.sources.files import Spool
from regdiag.sources.names import loosely
from regdiag.sources.options import CELL_ERROR, ReadOptions
from regdiag.sources.table import batch_rows
from regdiag.sources.text.delimited import TextTable, open_text
from regdiag.sources.text.records import TextFile

Rows = list[list[Any]]
CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell and of its last, from 0."""

_HEADER_ROWS = 1_000
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def fill_merged(rows: Rows, merged: Sequence[CellRange], wanted: Sequence[str]) -> int:
    """Copy each merged value down its rows, but no name into the data. Returns the header's row."""
    head = [list(row) for row in rows[:_HEADER_ROWS]]
    _fill(head, merged)
    names = set(map(loosely, wanted))
    found = [len(names.intersection(loosely(str(cell)) for cell in row)) for row in head]
    header = found.index(max(found)) if found else 0
    rows[: header + 1] = head[: header + 1]
    _fill(rows, [(first, last) for first, last in merged if first[0] > header])
    return header


def _fill(rows: Rows, merged: Sequence[CellRange]) -> None:
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            # A row with nothing of its own only makes the record above it taller.
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]


def as_table(rows: Rows, name: str, wanted: Sequence[str], options: ReadOptions, cleanup: ExitStack) -> TextTable:
    spool, dates = Spool(name, cleanup), Counter[int]()
    size = batch_rows(len(rows[0]) if rows else 0) // 8
    for start in range(0, len(rows), size):
        columns = []
        for position, cells in enumerate(np.array(rows[start : start + size], object).T):
            column, date_cells = _written(cells, options.decimal)
            columns.append(column)
            dates[position] += date_cells
        lines = pc.binary_join_element_wise(*columns, text(",")).to_pylist() if columns else []
        spool.write("\n".join([*lines, ""]).encode())
    table = open_text(TextFile(spool.path, name, "row"), wanted, replace(options, sep=","))
    # A single date may be part of a title.
    table.date_columns = {position for position, cells in dates.items() if cells > 1}
    for column in wanted:
        table.names.position(column)
    return table


def _written(cells: NDArray[Any], mark: str | None) -> tuple[Texts, int]:
    """A column's cells as CSV, and how many of them are dates."""
    is_float = np.fromiter(map(isinstance, cells, repeat(float)), bool, len(cells))
    numbers, others = np.zeros(len(cells)), cells[~is_float].tolist()
    numbers[is_float] = cells[is_float]
    for row, cell in zip(np.flatnonzero(~is_float).tolist(), others, strict=True):
        if isinstance(cell, datetime.time):
            cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
        if isinstance(cell, datetime.timedelta):
            numbers[row], is_float[row] = cell / datetime.timedelta(days=1), True
    words = texts(map(_word, cells[~is_float]))
    written = pc.replace_with_mask(_digits(numbers, mark), from_numpy(~is_float), words)
    return written, sum(map(isinstance, others, repeat(datetime.date)))


def _digits(numbers: Floats, mark: str | None) -> Texts:
    digits = pc.fill_null(as_text(from_numpy(numbers)), text(""))
    if mark:
        return digits if mark == "." else pc.replace_substring_regex(digits, r"^(.*)\.(.*)$", r'"\1,\2"')
    # Without a fourth decimal, a text cell such as 0,5 would turn 1.234 into a thousand.
    small = np.where((np.abs(numbers) > 1) & (np.abs(numbers) < 1000), numbers, 0)
    has_three = (small.round(3) == small) & (small.round(2) != small)
    return pc.binary_join_element_wise(digits, texts(["", "0"]).take(from_numpy(has_three.view(np.int8))), text(""))


def _word(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    word = CELL_ERROR if isinstance(cell, CellError) else str(cell).removesuffix(" 00:00:00")
    if not _NEEDS_QUOTES.search(word):
        return word
    # One line for each row keeps the row numbers of the sheet.
    return '"' + re.sub(r"[\r\n]+", " ", word).replace('"', '""') + '"'
