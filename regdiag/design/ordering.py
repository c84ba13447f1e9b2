"""Rows in time order, and the lagged columns that need it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from regdiag.engine.dataset import Dataset
from regdiag.engine.gather import order_statistics
from regdiag.engine.plans import summary
from regdiag.errors import UserError
from regdiag.numerics.arrays import Floats
from regdiag.phrasing import number
from regdiag.report import Notice
from regdiag.sources.frame import Field, Frame, Kind, Role

_UNEVEN = 1.25  # months, and the last trading days of months, differ by less


@dataclass(frozen=True)
class _Steps:
    """The steps between neighbouring times."""

    first: Frame
    last: Frame
    time: Field
    smallest: tuple[float, Frame] | None
    """With the two rows that it lies between."""
    largest: tuple[float, Frame] | None

    @classmethod
    def of(cls, time: Field, frame: Frame) -> Self:
        def step_at(place: int) -> tuple[float, Frame]:
            return float(steps[place]), frame[np.array([place, place + 1])]

        steps = np.diff(_keys(time, frame))
        ends = frame[np.array([0])], frame[np.array([len(frame) - 1])]
        if not len(steps):
            return cls(*ends, time, None, None)
        return cls(*ends, time, step_at(int(steps.argmin())), step_at(int(steps.argmax())))

    def merge(self, later: Self) -> Self:
        stretches = self, self.of(self.time, Frame.joined([self.last, later.first])), later
        smallest = min((each.smallest for each in stretches if each.smallest), key=lambda step: step[0])
        largest = max((each.largest for each in stretches if each.largest), key=lambda step: step[0])
        return type(self)(self.first, later.last, self.time, smallest, largest)


def is_in_time_order(frames: Dataset[Frame], time: Field) -> bool:
    steps = _filled(frames).run(summary(partial(_Steps.of, time)), "Checking the order")
    return steps.smallest is None or steps.smallest[0] >= 0


def in_time_order(frames: Dataset[Frame], time: Field, n: int, columns: int) -> Dataset[Frame]:
    """Rows without a time go last. Equal times keep the file's order."""
    if is_in_time_order(frames, time):
        return frames
    filled = _filled(frames)
    row_bytes = 8 * (columns + 2)
    group_rows = int(np.clip(frames.runner.memory // (10 * row_bytes), 50_000, 1_000_000))
    ranks = range(group_rows, n, group_rows)
    edges = filled.run(order_statistics(partial(_keys, time), ranks, n), "Sorting") if ranks else np.empty(0)

    def split(frame: Frame) -> Iterator[tuple[Frame, int]]:
        groups = np.searchsorted(edges, _keys(time, frame), "right")
        order = np.argsort(groups, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            yield frame[rows], int(groups[rows[0]])

    def join(*pieces: Frame) -> Frame:
        whole = Frame.joined(pieces)
        return whole[np.argsort(_keys(time, whole), kind="stable")]

    return filled.regroup(split, join, "Sorting")


def check_times(frames: Dataset[Frame], time: Field, kind: Kind) -> list[Notice]:
    """Refuse a repeated time, and notice uneven steps. The frames are in time order."""

    def between(pair: Frame) -> list[str]:
        return [str(label) for label in pair.columns[Field(time.name, Role.LABEL)].to_pylist()]

    timed = _filled(frames.map(lambda frame: frame[: np.count_nonzero(~np.isnan(frame.columns[time]))]))
    steps = timed.run(summary(partial(_Steps.of, time)), "Checking the times")
    if steps.smallest is None or steps.largest is None:
        return []
    (smallest, closest), (largest, farthest) = steps.smallest, steps.largest
    if smallest == 0:
        raise UserError(
            f"Rows {closest.rows[0]} and {closest.rows[1]} have the same {time.name}, {between(closest)[0]}. "
            "--time needs one row for each time. For a panel use --cluster; for lags, give each unit its own file."
        )
    if largest <= _UNEVEN * smallest:
        return []
    sizes = " to ".join(f"{step:,.0f}" if step.is_integer() else number(step) for step in (smallest, largest))
    message = (
        f"The steps of {time.name} are uneven, from {sizes}{' days' * (kind is Kind.DATE)}; "
        f"the longest follows {between(farthest)[0]}. Lags count rows, not time."
    )
    return [Notice("uneven-time", message)]


def with_lags(frames: Dataset[Frame], lagged: Sequence[Field], n: int) -> Dataset[Frame]:
    depth = min(n, max(field.lag for field in lagged))
    sources = list(dict.fromkeys(field._replace(lag=0) for field in lagged))

    def tail(frame: Frame) -> Frame:
        wanted = Frame({field: frame.columns[field] for field in sources}, frame.rows)
        return wanted[np.arange(max(0, len(frame) - depth), len(frame))]

    steps: list[Callable[[Frame], list[Frame]]] = []
    before = None
    for last in frames.stream(tail, "Taking lags"):
        before = last[:0] if before is None else before
        steps.append(partial(_add_lags, lagged, before))
        before = tail(Frame.joined([before, last]))
    return frames.expand_each(steps)


def _add_lags(lagged: Sequence[Field], before: Frame, frame: Frame) -> list[Frame]:
    columns = dict(frame.columns)
    for field in lagged:
        source = field._replace(lag=0)
        earlier = before.columns[source][max(0, len(before) - field.lag) :]
        unknown = min(len(frame), field.lag - len(earlier))
        if isinstance(earlier, np.ndarray):
            shifted = np.concatenate([np.full(unknown, np.nan), earlier, columns[source]])
        else:
            shifted = pa.concat_arrays([pa.nulls(unknown, earlier.type), earlier, columns[source]])
        columns[field] = shifted[: len(frame)]
    return [Frame(columns, frame.rows)]


def _filled(frames: Dataset[Frame]) -> Dataset[Frame]:
    return frames.expand(lambda frame: [frame] if len(frame) else [])


def _keys(time: Field, frame: Frame) -> Floats:
    """The times, with a finite stand-in after all of them for a missing one."""
    return np.asarray(np.nan_to_num(frame.columns[time], nan=1e300, posinf=1e299, neginf=-1e299))
