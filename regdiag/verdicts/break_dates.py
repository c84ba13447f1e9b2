"""Dating a break in a large series, where it mostly falls between the runs of the subsample."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.sample import rows_at
from regdiag.engine.plans import Plan, all_of, summary
from regdiag.numerics.arrays import Bools, Floats, side_by_side
from regdiag.records import replace
from regdiag.verdicts.subsample import RUN_LENGTH, Subsample
from regdiag.verdicts.variables import Variable


class Break(Struct, frozen=True, eq=False):
    rows_before: int
    slopes: Sequence[Variable]
    """Those that change with the level."""
    rows_until: int | None = None
    """Of a shift that is later undone."""

    def applies(self, n: int) -> Bools:
        return (np.arange(n) >= self.rows_before) & (np.arange(n) < (self.rows_until or n))


class _LeastPrefix(NamedTuple):
    """Of the running sum over some rows."""

    total: float = 0.0
    least: float = np.inf
    position: int = -1

    def merge(self, later: Self) -> Self:
        best = min((self.least, self.position), (self.total + later.least, later.position))
        return type(self)(self.total + later.total, *best)


def with_rows_at_breaks(rows: Subsample, breaks: Sequence[Break]) -> Plan[Subsample]:
    """With a further run round each break's date in all the rows."""
    dates = yield from all_of([plan for found in breaks for plan in _dates(rows, found)])
    around = np.add.outer(dates, np.arange(RUN_LENGTH) - RUN_LENGTH // 2).clip(0, rows.fit.n - 1)
    return replace(rows, block=(yield from rows_at(np.union1d(rows.block.positions, around))))


def _dates(rows: Subsample, change: Break) -> Iterator[Plan[int]]:
    """For each end of the change, the position that fits best, given the change's size in the subsample."""
    fit, layout = rows.fit, rows.fit.model.layout
    places = [layout.names.index(slope.text) for slope in change.slopes]
    centre = layout.matrix(rows.block)[:, places].mean(axis=0)

    def columns(block: Block) -> tuple[Floats, Floats]:
        changing = fit.weighted(side_by_side(np.ones(len(block)), layout.matrix(block)[:, places] - centre), block)
        return side_by_side(fit.q(block), changing[:, 0]), changing

    steady, changing = columns(rows.block)
    whole = side_by_side(steady, changing * change.applies(rows.n)[:, None])
    refit, size = np.split(np.linalg.lstsq(whole, fit.residuals(rows.block))[0], [steady.shape[1]])

    def date(edge: int, sign: int) -> Plan[int]:
        first, last = rows.block.positions.take([edge - 2 * RUN_LENGTH, edge + 2 * RUN_LENGTH], mode="clip")

        def gains(block: Block) -> _LeastPrefix:
            """How much better each row fits with the change than without."""
            if not (is_near := (block.positions >= first) & (block.positions <= last)).any():
                return _LeastPrefix()
            steady, changing = columns(block)
            errors, effects = fit.residuals(block) - steady @ refit, changing @ size
            running = np.cumsum((sign * effects * (2 * errors - effects))[is_near])
            return _LeastPrefix(running[-1], running.min(), int(block.positions[is_near][running.argmin()]))

        return (yield from summary(gains)).position

    yield date(change.rows_before, 1)
    if change.rows_until:
        yield date(change.rows_until, -1)
