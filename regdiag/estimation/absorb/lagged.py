"""Taking the absorbed effects out of lags of a series, which no block can make by itself."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.groups import CodeTable
from regdiag.engine.plans import Plan, all_of
from regdiag.engine.windows import lagged, windows
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.basis import Values, weighted
from regdiag.numerics.arrays import Floats, side_by_side

_TOLERANCE = 1e-11


def lags_within(
    within: Absorption | None, series: Values, length: float, lags: int
) -> Plan[tuple[Values, Callable[[Floats], Floats]]]:
    """Columns to scan in windows, with the series last, and what turns their rows into its demeaned lags.

    The series is weighted already, has this `length`, and is zero before its start.
    """
    if within is None:
        return series, lambda rows: lagged(rows[:, -1], lags)
    terms, weighting = within.needed_terms, within.weighting
    places = range(-1 - 2 * len(terms), -1, 2)  # of each term's codes, which its weighted entries follow

    def carried(block: Block) -> Floats:
        roots = weighted(np.ones(len(block)), weighting, block)
        pairs = ((term.codes(block).astype(float), roots * term.entries(block)) for term in terms)
        return side_by_side(*chain(*pairs), series(block))

    def sums(place: int, size: int) -> Plan[Floats]:
        def table(rows: Floats) -> CodeTable:
            return CodeTable(rows[lags:, place].astype(int), lagged(rows[:, -1], lags) * rows[lags:, [place + 1]], size)

        return (yield from windows(carried, lags, table, CodeTable.merge, zeros_before=True)).finish()

    within.require_memory(lags)
    by_level = yield from all_of([sums(place, term.count) for place, term in zip(places, terms, strict=True)])
    tables = yield from within.solve(by_level, np.full(lags, _TOLERANCE * length))

    def demeaned(rows: Floats) -> Floats:
        effects = (
            rows[lags:, [place + 1]] * table[rows[lags:, place].astype(int)]
            for place, table in zip(places, tables, strict=True)
        )
        return np.asarray(lagged(rows[:, -1], lags) - sum(effects))

    return carried, demeaned
