"""Summaries of pairs of codes: the table of their sums, and the sets of codes that they connect."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from regdiag.engine.plans import Plan, summary
from regdiag.numerics.arrays import Floats, Ints

_SMALLEST_BACKLOG, _AMPLE_BACKLOG = 500_000, 4_000_000


class _CrossSums:
    """Rows wait until they rival the table's cells in number, so that it is rebuilt only a few times."""

    def __init__(
        self, rows: Ints, columns: Ints, values: Floats | None, shape: tuple[int, int], most_cells: int
    ) -> None:
        self._shape, self._most_cells = shape, most_cells
        self._table: sparse.csr_array | None = None
        self._backlog = [(values, rows, columns)]
        self._waiting = len(rows)
        self._is_too_large = False

    def merge(self, later: Self) -> Self:
        self._is_too_large |= later._is_too_large
        self._backlog += later._backlog
        self._waiting += later._waiting
        if later._table is not None:
            self._add(later._table)
        affordable = min(max(_SMALLEST_BACKLOG, self._most_cells // 8), _AMPLE_BACKLOG)
        if self._waiting > max(affordable, 0 if self._table is None else self._table.nnz // 4):
            self.finish()
        return self

    def finish(self) -> sparse.csr_array | None:
        if self._backlog and not self._is_too_large:
            self._add(_table(self._backlog, self._shape))
        self._backlog, self._waiting = [], 0
        return None if self._is_too_large else self._table

    def _add(self, table: sparse.csr_array) -> None:
        self._table = table if self._table is None else self._table + table
        self._is_too_large |= self._table.nnz > self._most_cells
        if self._is_too_large:
            self._table = None


def _table(pieces: list[tuple[Any, Ints, Ints]], shape: tuple[int, int]) -> sparse.csr_array:
    if pieces[0][0] is not None:
        values, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape).copy()  # the copy drops spare room
    # Counting by a sort takes a third of the time.
    kind = np.uint32 if shape[0] * shape[1] < 1 << 32 else np.uint64
    cells = np.concatenate([rows.astype(kind) * shape[1] + columns.astype(kind) for _, rows, columns in pieces])
    cells, counts = np.unique(cells, return_counts=True)
    return sparse.csr_array((counts.astype(float), np.divmod(cells, shape[1])), shape)


def cross_sums(
    cells: Callable[[Any], tuple[Ints, Ints, Floats | None]], shape: tuple[int, int], most_cells: int
) -> Plan[sparse.csr_array | None]:
    """The sum of the values at each row and column, or None if that takes more than `most_cells` cells.

    Without values, it counts the rows.
    """
    return (yield from summary(lambda block: _CrossSums(*cells(block), shape, most_cells))).finish()


def sets_in(table: sparse.csr_array) -> Ints:
    """A number for each row and then each column, which is shared by those that a chain of cells connects."""
    rows, columns = table.shape
    starts = np.pad(table.indptr, (0, columns), mode="edge")
    graph = sparse.csr_array((table.data, table.indices + rows, starts), (rows + columns, rows + columns))
    return np.asarray(connected_components(graph, directed=False)[1])


class _Links:
    """Links between nodes. Once they are many, they give way to one link from each node to the first of its set."""

    def __init__(self, starts: Ints, ends: Ints, nodes: int) -> None:
        self._nodes = nodes
        self._links = [(starts, ends)]
        self._count = len(starts)

    def merge(self, later: Self) -> Self:
        self._links += later._links
        self._count += later._count
        if self._count > _SMALLEST_BACKLOG + 2 * self._nodes:
            sets = self.finish()
            firsts = np.unique(sets, return_index=True)[1].astype(np.int32)
            self._links, self._count = [(np.arange(self._nodes, dtype=np.int32), firsts[sets])], self._nodes
        return self

    def finish(self) -> Ints:
        starts, ends = map(np.concatenate, zip(*self._links, strict=True))
        graph = sparse.csr_array((np.ones(len(starts)), (starts, ends)), (self._nodes, self._nodes))
        return np.asarray(connected_components(graph, directed=False)[1])


def connected_sets(cells: Callable[[Any], tuple[Ints, Ints, Floats | None]], shape: tuple[int, int]) -> Plan[Ints]:
    """`sets_in` for a table that is too large to hold."""

    def links(block: Any) -> _Links:
        rows, columns, _ = cells(block)
        return _Links(rows, columns + shape[0], sum(shape))

    return (yield from summary(links)).finish()
