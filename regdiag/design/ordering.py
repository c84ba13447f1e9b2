"""Rows in time order, and the steps between them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.time_steps import calendar_steps, calendar_units, common_unit, keys_of, order_of, steps_of
from regdiag.engine.dataset import Dataset
from regdiag.engine.gather import order_statistics
from regdiag.engine.plans import summary
from regdiag.errors import UserError
from regdiag.formatting import number
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.report import Notice
from regdiag.sources.frame import Field, Frame, Kind, Role

UNEVEN = 1.25  # months, and the last trading days of months, differ by less

Measure: TypeAlias = Callable[[Frame], Floats]


class _Steps(Struct, frozen=True):
    """The steps between neighbouring times."""

    first: Frame
    last: Frame
    measure: Measure
    smallest: tuple[float, Frame] | None
    """With the two rows that it lies between."""
    largest: tuple[float, Frame] | None

    @classmethod
    def of(cls, measure: Measure, frame: Frame) -> Self:
        def step_at(place: int) -> tuple[float, Frame]:
            return float(steps[place]), frame[np.array([place, place + 1])]

        steps = measure(frame)
        ends = frame[np.array([0])], frame[np.array([len(frame) - 1])]
        if not len(steps):
            return cls(*ends, measure, None, None)
        return cls(*ends, measure, step_at(int(steps.argmin())), step_at(int(steps.argmax())))

    @property
    def is_uneven(self) -> bool:
        return bool(self.smallest and self.largest and self.largest[0] > UNEVEN * self.smallest[0])

    def merge(self, later: Self) -> Self:
        stretches = self, self.of(self.measure, Frame.joined([self.last, later.first])), later
        smallest = min((stretch.smallest for stretch in stretches if stretch.smallest), key=lambda step: step[0])
        largest = max((stretch.largest for stretch in stretches if stretch.largest), key=lambda step: step[0])
        return type(self)(self.first, later.last, self.measure, smallest, largest)


def is_in_time_order(frames: Dataset[Frame], time: Field) -> bool:
    steps = _filled(frames).run(summary(partial(_Steps.of, partial(steps_of, time))), "Checking the order")
    return steps.smallest is None or steps.smallest[0] >= 0


def in_time_order(frames: Dataset[Frame], time: Field, n: int, columns: int) -> Dataset[Frame]:
    """Rows without a time go last. Equal times keep the file's order."""
    if is_in_time_order(frames, time):
        return frames
    filled = _filled(frames)
    row_bytes = 8 * (columns + 2)
    group_rows = int(np.clip(frames.runner.memory // (10 * row_bytes), 50_000, 1_000_000))
    ranks = range(group_rows, n, group_rows)
    edges = filled.run(order_statistics(partial(keys_of, time), ranks, n), "Sorting") if ranks else np.empty(0)

    def split(frame: Frame) -> Iterator[tuple[Frame, int]]:
        groups = np.searchsorted(edges, keys_of(time, frame), "right")
        order = np.argsort(groups, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            yield frame[rows], int(groups[rows[0]])

    def join(*pieces: Frame) -> Frame:
        whole = Frame.joined(pieces)
        return whole[order_of(time, whole)]

    return filled.regroup(split, join, "Sorting")


def check_times(frames: Dataset[Frame], time: Field, kind: Kind) -> list[Notice]:
    """Refuse a repeated time, and notice uneven steps. The frames are in time order."""

    def between(pair: Frame) -> list[str]:
        return [str(label) for label in pair.columns[Field(time.name, Role.LABEL)].to_pylist()]

    timed = _timed(frames, time)
    steps = _measured(timed, partial(steps_of, time))
    if steps is None or steps.smallest is None:
        return []
    if steps.smallest[0] == 0:
        closest = steps.smallest[1]
        raise UserError(
            f"Rows {closest.rows[0]} and {closest.rows[1]} have the same {time.name}, {between(closest)[0]}. "
            f"{option('time')} needs one row for each time. For a panel, add {option('unit', placeholder='COLUMN')}, "
            f"or pick one series with {option('where')}."
        )
    unit = "days" if kind is Kind.DATE else ""
    if kind is Kind.NUMBER and steps.is_uneven and (coded := coded_unit(frames, time)):
        unit = "days" if coded == "days" else "months"
        steps = _measured(timed, partial(calendar_steps, time, coded)) or steps
    if not (steps.smallest and steps.largest and steps.is_uneven):
        return []
    smallest, (largest, farthest) = steps.smallest[0], steps.largest
    sizes = " to ".join(f"{step:,.0f}" if step.is_integer() else number(step) for step in (smallest, largest))
    message = (
        f"The steps of {time.name} are uneven, from {f'{sizes} {unit}'.rstrip()}; "
        f"the longest follows {between(farthest)[0]}. Lags count rows, not time."
    )
    return [Notice("uneven-time", message)]


def first_repeat(frames: Dataset[Frame], time: Field) -> Frame | None:
    """The first two rows that have the same time. The frames are in time order."""
    steps = _measured(_timed(frames, time), partial(steps_of, time))
    return steps.smallest[1] if steps and steps.smallest and steps.smallest[0] == 0 else None


def coded_unit(frames: Dataset[Frame], time: Field) -> str | None:
    """The code that every time fits, as 192607 fits that of months."""
    timed = _timed(frames, time)
    return common_unit(timed.stream(lambda frame: calendar_units(frame.columns[time]), "Checking the times"))


def _measured(frames: Dataset[Frame], measure: Measure) -> _Steps | None:
    """None where there are no rows."""
    steps: _Steps | None = frames.run(summary(partial(_Steps.of, measure)), "Checking the times")
    return steps


def _timed(frames: Dataset[Frame], time: Field) -> Dataset[Frame]:
    return _filled(frames.map(lambda frame: frame[: np.count_nonzero(~np.isnan(frame.columns[time]))]))


def _filled(frames: Dataset[Frame]) -> Dataset[Frame]:
    return frames.expand(lambda frame: [frame] if len(frame) else [])
