"""Cells of a sheet that span several rows. Only the first of those rows stores the value."""

from collections.abc import Sequence
from typing import Any

from regdiag.sources.names import loosely

CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell and of its last, from 0."""

_HEADER_ROWS = 1_000


def fill_merged(rows: list[list[Any]], merged: Sequence[CellRange], wanted: Sequence[str]) -> int:
    """Copy each value down its rows, but no name into the data. Returns the header's row."""
    head = [list(row) for row in rows[:_HEADER_ROWS]]
    _fill(head, merged)
    names = set(map(loosely, wanted))
    found = [len(names.intersection(loosely(str(cell)) for cell in row)) for row in head]
    header = found.index(max(found)) if found else 0
    rows[: header + 1] = head[: header + 1]
    _fill(rows, [(first, last) for first, last in merged if first[0] > header])
    return header


def _fill(rows: list[list[Any]], merged: Sequence[CellRange]) -> None:
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            # A row with nothing of its own only makes the record above it taller.
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
