"""Sums within the groups that labels define."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pyarrow as pa

from regdiag.engine.plans import Plan, summary
from regdiag.numerics.arrays import Floats, as_matrix
from regdiag.numerics.arrow import Texts, to_ints

_SMALLEST_BACKLOG = 50_000


class GroupSums:
    """Merging only queues the later rows. They are added in once they rival the groups in number, so that a million
    groups cost a few passes over the table of sums, not one for each block."""

    def __init__(self, labels: Texts, values: Floats) -> None:
        self._labels = labels[:0]
        self._sums = as_matrix(values)[:0].T
        self._backlog = [(labels, as_matrix(values).T)]
        self._waiting = len(labels)
        self._catch_up()

    def merge(self, later: Self) -> Self:
        self._backlog += [(later._labels, later._sums), *later._backlog]
        self._waiting += len(later._labels) + later._waiting
        if self._waiting > max(_SMALLEST_BACKLOG, len(self._labels) // 2):
            self._catch_up()
        return self

    def finish(self) -> tuple[Texts, Floats]:
        """The labels in order of first appearance, and one row of sums for each."""
        self._catch_up()
        return self._labels, self._sums.T

    def _catch_up(self) -> None:
        if not self._backlog:
            return
        encoded = pa.concat_arrays([self._labels, *(labels for labels, _ in self._backlog)]).dictionary_encode()
        groups, size = to_ints(encoded.indices[len(self._labels) :]), len(encoded.dictionary)
        sums = np.empty((len(self._sums), size))
        for j, column in enumerate(sums):
            column[:] = np.bincount(groups, np.concatenate([values[j] for _, values in self._backlog]), size)
            column[: len(self._labels)] += self._sums[j]
        self._labels, self._sums, self._backlog, self._waiting = encoded.dictionary, sums, [], 0


def group_sums(labels: Callable[[Any], Texts], values: Callable[[Any], Floats]) -> Plan[tuple[Texts, Floats]]:
    return (yield from summary(lambda block: GroupSums(labels(block), values(block)))).finish()
