"""Sums within groups. A block's summary is no larger than the block, however many groups there are."""

import operator
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pyarrow as pa

from regdiag.engine.budget import fits, memory_budget, require_memory
from regdiag.engine.plans import Plan, scan, summary
from regdiag.formatting import count
from regdiag.numerics.arrays import Floats, Ints, as_matrix, cross, long_runs, side_by_side
from regdiag.numerics.arrow import Texts, to_ints
from regdiag.numerics.labels import LabelIndex

_SMALLEST_BACKLOG = 1 << 19  # cells
_BYTES_PER_LABEL = 48
_BYTES_PER_SUM = 12  # with room to grow


def sums_by_code(codes: Ints, values: Floats, size: int) -> Floats:
    """A row for each code below `size`, stored by column."""
    columns = as_matrix(values).T
    sums = np.empty((len(columns), size))
    for total, column in zip(sums, columns, strict=True):
        total[:] = np.bincount(codes, column, size)
    return sums.T


class GroupSums:
    """Sums by label. Merging queues the later blocks' sums, which are then looked up many at a time."""

    def __init__(self, labels: Texts, values: Floats, budget: int = sys.maxsize) -> None:
        encoded = labels.dictionary_encode()
        sums = sums_by_code(to_ints(encoded.indices), values, len(encoded.dictionary))
        self._budget, self._width = budget, len(sums.T)
        self._index = LabelIndex()
        self._sums = np.zeros((0, self._width))
        self._backlog = [(encoded.dictionary, sums)]
        self._waiting = sums.size + len(sums)

    def merge(self, later: Self) -> Self:
        if len(later._index):
            self._backlog.append((later._index.labels, later._sums[: len(later._index)]))
            self._catch_up()
        self._backlog += later._backlog
        self._waiting += later._waiting
        if self._waiting > _SMALLEST_BACKLOG:
            self._catch_up()
        return self

    def finish(self) -> tuple[LabelIndex, Floats]:
        """The labels in order of first appearance, and one row of sums for each."""
        self._catch_up()
        what = f"The sums of {count(self._width, 'column')} in {count(len(self._index), 'group')}"
        require_memory(self._bytes, self._budget, what)
        return self._index, self._sums[: len(self._index)]

    @property
    def _bytes(self) -> int:
        return len(self._index) * (_BYTES_PER_LABEL + _BYTES_PER_SUM * self._width)

    def _catch_up(self) -> None:
        if not self._backlog:
            return
        codes = self._index.add(pa.concat_arrays([labels for labels, _ in self._backlog]))
        backlog, self._backlog, self._waiting = self._backlog, [], 0
        if not fits(self._bytes, self._budget):
            # Only the labels are still counted, so that the refusal can name the size.
            self._sums = np.zeros((0, 0))
            return
        if (size := len(self._index)) > len(self._sums):
            self._sums = np.require(self._sums, requirements=["OWNDATA"])
            self._sums.resize((size + size // 8, self._width), refcheck=False)  # in place, so that it is not held twice
        for _, sums in backlog:
            own, codes = codes[: len(sums)], codes[len(sums) :]
            self._sums[own] = self._sums.take(own, axis=0) + sums


def indexed_sums(labels: Callable[[Any], Texts], values: Callable[[Any], Floats]) -> Plan[tuple[LabelIndex, Floats]]:
    """An index of the labels, in order of first appearance, and a row of sums for each."""
    budget = yield from memory_budget()
    return (yield from summary(lambda block: GroupSums(labels(block), values(block), budget))).finish()


def label_index(labels: Callable[[Any], Texts]) -> Plan[LabelIndex]:
    """In order of first appearance."""
    return (yield from indexed_sums(labels, lambda block: np.ones(len(block))))[0]


def group_sums(labels: Callable[[Any], Texts], values: Callable[[Any], Floats]) -> Plan[tuple[Texts, Floats]]:
    """The labels in order of first appearance, and a row of sums for each."""
    index, sums = yield from indexed_sums(labels, values)
    return index.labels, sums


class CodeTable:
    """Sums by code. Rows wait as they came until they rival the codes in number, and only then is a table made."""

    def __init__(self, codes: Ints, values: Floats, size: int, combine: np.ufunc = np.add, start: float = 0.0) -> None:
        self._size, self._combine, self._start = size, combine, start
        self._table: Floats | None = None
        columns = as_matrix(values).T
        if (starts := long_runs(codes)) is not None:
            codes, columns = codes[starts], combine.reduceat(columns, starts, axis=1, dtype=float)
        codes = codes.astype(np.intp, copy=False)  # or each column would convert them
        self._backlog = [(codes, columns)]
        self._waiting = len(codes)
        if self._waiting >= size:
            self.finish()

    def merge(self, later: Self) -> Self:
        if self._table is None:
            self._table = later._table
        elif later._table is not None:
            self._combine(self._table, later._table, out=self._table)
        self._backlog += later._backlog
        self._waiting += later._waiting
        if self._table is not None or self._waiting >= self._size // 2:
            self.finish()
        return self

    def finish(self) -> Floats:
        if self._table is None:
            self._table = np.full((self._size, len(self._backlog[0][1])), self._start)
        for codes, columns in self._backlog:
            for total, column in zip(self._table.T, columns, strict=True):
                self._combine.at(total, codes, column)
        self._backlog, self._waiting = [], 0
        return self._table


def code_sums(codes: Callable[[Any], Ints], values: Callable[[Any], Floats], size: int) -> Plan[Floats]:
    """A row of sums for each code from 0 to `size` - 1."""
    return (yield from summary(lambda block: CodeTable(codes(block), values(block), size))).finish()


def code_maxima(codes: Callable[[Any], Ints], values: Callable[[Any], Floats], size: int) -> Plan[Floats]:
    """A row of maxima for each code, which are -inf where it has no rows."""
    table = yield from summary(lambda block: CodeTable(codes(block), values(block), size, np.maximum, -np.inf))
    return table.finish()


def is_fixed_within(codes: Callable[[Any], Ints], column: Callable[[Any], Floats], size: int) -> Plan[bool]:
    """Whether the column has one value in all the rows of each code."""
    highs = yield from code_maxima(codes, lambda block: side_by_side(values := column(block), -values), size)
    return bool((highs.sum(axis=1) <= 0).all())


def code_products(
    codes: Callable[[Any], Ints], columns: Callable[[Any], Floats], size: int, width: int
) -> Plan[Floats]:
    """For each of some thousands of codes at most, the products of all the columns with the first `width`."""

    def products(block: Any) -> Floats:
        own = codes(block)
        order = np.argsort(own.astype(np.min_scalar_type(size)), kind="stable")
        rows = columns(block).T.take(order, axis=1).T
        sums = np.zeros((size, rows.shape[1], width))
        for code, run in enumerate(np.split(rows, np.cumsum(np.bincount(own))[:-1])):
            if len(run):
                sums[code] = cross(run, run[:, :width])
        return sums

    return scan(products, operator.iadd)
