"""Each group's rows, cut down to at most as many as there are columns, with the same Gram product."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.engine.budget import memory_budget
from regdiag.engine.groups import group_sums
from regdiag.engine.plans import Plan, summary
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import Texts, from_numpy, to_bools, to_ints

Taker: TypeAlias = Callable[[Texts, Sequence[Floats]], None]
"""Takes stacks of groups that have equally many rows, with the groups' labels in the same order."""

MOST_CELLS = 4_000_000
"""Held at once, if the memory allows. Beyond that the groups are taken in turns, a pass for each."""

_BYTES_PER_CELL = 160  # with the copies that sorting and factoring make, and half the budget kept for the data
_SMALLEST_BACKLOG = 500_000


class _GroupRows:
    """Merging only queues the later rows. They are factored once they rival those that were factored before."""

    def __init__(self, labels: Texts, rows: Floats) -> None:
        self._pieces = [(labels, rows)]
        self._cells, self._factored_cells = rows.size, 0

    def merge(self, later: Self) -> Self:
        self._pieces += later._pieces
        self._cells += later._cells
        if self._cells > max(_SMALLEST_BACKLOG, 2 * self._factored_cells):
            names, stacks = self.factored()
            self._pieces = [
                (names.take(from_numpy(np.repeat(groups, stack.shape[1]))), stack.reshape(-1, stack.shape[2]))
                for groups, stack in stacks
            ]
            self._cells = self._factored_cells = sum(stack.size for _, stack in stacks)
        return self

    def factored(self) -> tuple[Texts, list[tuple[Ints, Floats]]]:
        """The labels, and stacks of groups that have equally many rows, with their places among the labels."""
        encoded = pa.concat_arrays([labels for labels, _ in self._pieces]).dictionary_encode()
        rows = np.empty((len(encoded), self._pieces[0][1].shape[1]))
        np.concatenate([piece for _, piece in self._pieces], out=rows)
        self._pieces = []
        return encoded.dictionary, list(_stacks(to_ints(encoded.indices), rows))


def _stacks(codes: Ints, rows: Floats) -> Iterator[tuple[Ints, Floats]]:
    sizes, order, most = np.bincount(codes), np.argsort(codes, kind="stable"), rows.shape[1] - 1
    starts, by_size = np.cumsum(sizes) - sizes, np.argsort(sizes, kind="stable")
    large_groups, factors = [], []
    for groups in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        stack = rows[order[starts[groups, None] + np.arange(sizes[groups[0]])]]
        if stack.shape[1] <= most:
            yield groups, stack
        else:
            large_groups.append(groups)
            factors.append(np.asarray(np.linalg.qr(stack, mode="r"))[:, :most])
    if factors:
        yield np.concatenate(large_groups), np.concatenate(factors)


def group_factors(
    labels: Callable[[Any], Texts],
    rows: Callable[[Any], Floats],
    n: int,
    width: int,
    take: Taker,
) -> Plan[None]:
    """Give `take` every group once, in stacks of groups with equally many rows, which are about `width` wide.

    The last column is a target: it keeps its products with the other columns, but not its own length.
    """
    edges: list[Any] = [None, None]
    most = min(MOST_CELLS, (yield from memory_budget()) // _BYTES_PER_CELL)
    if n * width > most:
        names, sizes = yield from group_sums(labels, lambda block: np.ones(len(block)))
        order = to_ints(pc.sort_indices(names))
        cells = np.cumsum(np.minimum(sizes[order, 0], width - 1)) * width
        # With very many groups a turn may hold as much as their sums would, which bounds the number of passes.
        turns = (cells - 1) // max(most, len(names) * width)
        edges[1:1] = [names[int(first)] for first in order[np.flatnonzero(np.diff(turns)) + 1]]
    for low, high in pairwise(edges):
        found, stacks = (yield from summary(partial(_between, labels, rows, low, high))).factored()
        take(found.take(from_numpy(np.concatenate([groups for groups, _ in stacks]))), [stack for _, stack in stacks])


def _between(
    labels: Callable[[Any], Texts], rows: Callable[[Any], Floats], low: Any, high: Any, block: Any
) -> _GroupRows:
    names, values = labels(block), rows(block)
    for edge, compare in ((low, pc.greater_equal), (high, pc.less)):
        if edge is not None:
            is_inside = compare(names, edge)
            names, values = names.filter(is_inside), values[to_bools(is_inside)]
    return _GroupRows(names, values)
