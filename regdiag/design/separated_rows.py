"""Counts of zero that two absorbed terms together predict perfectly, so that Poisson's effects have no finite values.

Positive counts tie levels into sets, within which one term's effects can only rise as the other's fall. A zero that
joins two sets orders them. Unless other zeros order them the other way too, they can part for ever, and take that
row's mean to 0.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from regdiag.engine.pairs import connected_sets, cross_sums
from regdiag.engine.plans import Plan
from regdiag.numerics.arrays import Bools, Floats, Ints


class TiedLevels(NamedTuple):
    """A table of rows has a line of codes for each term, and a last line that says which counts are positive."""

    terms: tuple[int, int]
    sets: tuple[Ints, Ints]
    """For each level of the two terms, the set of those whose effects cannot part from its own."""

    def holds(self, table: Any) -> Bools:
        """Which rows are not separated."""
        return np.asarray(self.sets[0][table[self.terms[0]]] == self.sets[1][table[self.terms[1]]])


def tied_levels(first: int, second: int, levels: list[int]) -> Plan[TiedLevels | None]:
    """None if the two terms separate no row."""

    def positive(table: Any) -> tuple[Ints, Ints, Floats]:
        rows = table[:, table[-1] > 0]
        return rows[first], rows[second], rows[-1]

    sets = yield from connected_sets(positive, (levels[first], levels[second]))
    count = int(sets.max()) + 1

    def between_sets(table: Any) -> tuple[Ints, Ints, Floats]:
        starts, ends = sets[table[first]], sets[table[second] + levels[first]]
        crosses = starts != ends
        return starts[crosses], ends[crosses], np.ones(np.count_nonzero(crosses))

    graph = yield from cross_sums(between_sets, (count, count), count**2)
    assert graph is not None
    _, tied = connected_components(graph, connection="strong")
    starts, ends = graph.nonzero()
    if (tied[starts] == tied[ends]).all():
        return None
    return TiedLevels((first, second), (tied[sets[: levels[first]]], tied[sets[levels[first] :]]))
