"""Rows that carry the used row before them, so that any choice of rows can be quasi-differenced."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow.compute as pc

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.time_steps import calendar_counts, calendar_units, common_unit
from regdiag.engine.dataset import Dataset
from regdiag.engine.gather import order_statistics
from regdiag.engine.plans import total
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import to_bools
from regdiag.sources.frame import Field, Frame, Kind, Role

_PREFIX = "\0previous "  # no column can have such a name
_PERIODS = Field("\0periods", Role.NUMBER)


def previous(block: Block) -> Block:
    """For each row, the one before it. The first row of the series stands in for its own."""

    def compute() -> Block:
        columns = {
            field._replace(name=field.name.removeprefix(_PREFIX)): column
            for field, column in block.frame.columns.items()
            if field.name.startswith(_PREFIX)
        }
        return Block(Frame(columns, block.frame.rows), np.maximum(block.positions - 1, 0), block.learnt)

    return block.remember(_PREFIX, compute)


def periods_since_previous(block: Block) -> Floats:
    """1, or more after a gap, and infinite for the first row of a series."""
    return np.asarray(block.frame.columns[_PERIODS])


def with_previous_rows(blocks: Dataset[Block], design: Design, n: int) -> Dataset[Block]:
    """The blocks are in order of unit and time. In a single series a period is the lower quartile of the steps."""
    time, unit, period = design.spec.time, design.spec.unit, design.spec.period
    assert time, "the options see to it"
    tails = list(blocks.stream(_tail, "Linking rows"))
    ends = np.array([end for end, _ in tails])
    linked = blocks.map(partial(_link, ends, Frame.joined([row for _, row in tails])))
    if unit and period:
        return linked.map(partial(_with_periods, partial(_periods_in_unit, unit, period)))
    kind = design.codebook.types[time].kind
    units = blocks.stream(lambda block: calendar_units(block.frame.columns[time]), "Linking rows")
    coded = common_unit(units) if kind is Kind.NUMBER else None
    steps = partial(_steps, time, coded)
    # The first row's step is zero, and takes rank 0.
    (usual,) = linked.run(order_statistics(steps, [min(n - 1, 1 + n // 4)], n), "Linking rows")
    is_measurable = usual > 1000 * np.spacing(abs(tails[-1][1].columns[time][0]))
    is_daily = usual == 1 and (kind is Kind.DATE or coded == "days")
    skips_weekends = is_daily and not blocks.run(total(partial(_weekend_rows, time, coded)), "Linking rows")

    def count_periods(block: Block) -> Floats:
        if skips_weekends:
            # A market's holiday is no gap in its series.
            days = np.busday_count(_dates(time, coded, previous(block)), _dates(time, coded, block))
            return np.where(days <= 3, 1.0, days)
        return np.maximum(1, np.round(steps(block) / usual)) if is_measurable else np.ones(len(block))

    return linked.map(partial(_with_periods, count_periods))


def _with_periods(count: Callable[[Block], Floats], block: Block) -> Block:
    periods = np.where(block.positions == 0, np.inf, count(block))
    return Block(Frame({**block.frame.columns, _PERIODS: periods}, block.frame.rows), block.positions, block.learnt)


def _periods_in_unit(unit: Field, period: Field, block: Block) -> Floats:
    now, before = block.frame.columns, previous(block).frame.columns
    return np.where(to_bools(pc.equal(now[unit], before[unit])), now[period] - before[period], np.inf)


def _tail(block: Block) -> tuple[int, Frame]:
    return int(block.positions[-1]), block.frame[np.array([len(block) - 1])]


def _link(ends: Ints, tails: Frame, block: Block) -> Block:
    frame, place = block.frame, int(np.searchsorted(ends, block.positions[0]))
    shifted = Frame.joined([tails[place - 1 : place] if place else frame[:1], frame[:-1]])
    more = {field._replace(name=_PREFIX + field.name): column for field, column in shifted.columns.items()}
    return Block(frame.with_columns(more), block.positions, block.learnt)


def _counts(time: Field, coded: str | None, block: Block) -> Floats:
    """The times, with numbers like 192607 or 19260701 turned into months or days since 1970."""
    times = block.frame.columns[time]
    return np.asarray(calendar_counts(times, coded) if coded else times)


def _steps(time: Field, coded: str | None, block: Block) -> Floats:
    return _counts(time, coded, block) - _counts(time, coded, previous(block))


def _dates(time: Field, coded: str | None, block: Block) -> Ints:
    return np.floor(_counts(time, coded, block)).astype(np.int64).astype("datetime64[D]")


def _weekend_rows(time: Field, coded: str | None, block: Block) -> int:
    return int(np.count_nonzero(~np.is_busday(_dates(time, coded, block))))
