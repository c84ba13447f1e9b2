"""Where the fitted rows end: their last times, and the last values that lags need."""

import operator
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.panel_calendar import PanelCalendar
from regdiag.design.sample import Sample
from regdiag.engine.plans import scan
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, matches, positions, to_floats
from regdiag.prediction.schedule import Schedule, first_days, months_of
from regdiag.prediction.time_labels import QUARTER, in_utc, written_zone
from regdiag.records import replace
from regdiag.sources.cells.typed_times import ZONE
from regdiag.sources.frame import PERIOD, Field, Frame, Kind, Role

KEEP_HISTORY = f"A saved panel holds those only if it is fitted with {option('keep_history', True)}."

_RECENT = 64
_HOUR = 1.001 / 24


class LastValues(Struct, frozen=True):
    """One column of the last periods' rows, which are in order of unit and period."""

    name: str
    role: Role
    values: Floats | None = None
    labels: pa.Array | None = None


class History(Struct, frozen=True, eq=False, dict=True):
    """It ends at the last row used. The clock is the column of dates if the times have one, and else the times."""

    are_dates: bool
    first: float
    """On the clock."""
    periods: int
    recent: Floats
    """The last periods, on the clock."""
    recent_times: Floats
    """The same periods as a formula reads them, which differs for typed periods and zoned times."""
    last_label: str
    tail: Sequence[LastValues] | None
    """None where a panel's were not saved."""
    calendar: PanelCalendar | None = None
    zone: str | None = None
    is_in_utc: bool = False
    """Whether the clock is that of the times after all, as their steps are even only in UTC."""

    @cached_property
    def last_rows(self) -> Frame:
        columns: dict[Field, Any] = {
            Field(column.name, column.role): column.labels if column.values is None else column.values
            for column in self.tail or ()
        }
        return Frame(columns, np.zeros(len(columns.get(PERIOD, ())), np.int64))

    def with_tail(self, tail: Sequence[LastValues] | None) -> Self:
        return replace(self, tail=tail)

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule.of(self.recent, are_dates=self.are_dates)

    @cached_property
    def is_even(self) -> bool:
        """Whether the periods keep to the schedule, so that any time on it has a known period."""
        steps = self.schedule.steps_to(np.append(self.first, self.recent))
        return bool(np.array_equal(steps, np.append(1 - self.periods, np.arange(1 - len(self.recent), 1))))

    def periods_of(self, times: Floats) -> Floats | None:
        """For distinct, rising times on the clock. None where it is unknown how they lie to the fitted rows."""
        if not len(times) or not np.isfinite(times).all():
            return None
        if self.calendar:
            periods = self.calendar.periods(times)
            return periods if np.isfinite(periods).all() else None
        if self.is_even and (np.diff(steps := self.schedule.steps_to(times), prepend=-np.inf) > 0).all():
            return self.periods + steps
        gap, longest = times[0] - self.recent[-1], np.diff(self.recent).max(initial=0)
        if times[0] == self.first:
            start = 1
        elif times[0] in self.recent:
            start = self.periods - int((self.recent > times[0]).sum())
        elif not self.is_even and gap > 0 and (gap <= 1.5 * longest or self.schedule.steps_to(times[:1])[0] in (1, 2)):
            start = self.periods + 1
        else:
            return None
        return start + np.arange(float(len(times)))

    def on_the_clock(self, clock: Field, has_zone: bool, frame: Frame) -> Frame:
        """New times that name no zone are in the fit's, and quarters that are named are of the fit's fiscal year."""
        times, labels = frame.columns[clock], frame.columns[Field(clock.name, Role.LABEL)]
        if self.is_in_utc and self.zone and not has_zone:
            times = np.where(matches(labels, ZONE), times, in_utc(times, self.zone))
        elif self.are_dates and (last := re.match(QUARTER, self.last_label)):
            years, quarters = map(to_floats, pc.extract_regex(labels, QUARTER).flatten())
            later = 12 * (years - int(last["year"])) + 3 * (quarters - int(last["part"]))
            times = np.where(np.isnan(later), times, first_days(months_of(self.recent[-1:]) + np.nan_to_num(later)))
        return frame.with_columns({clock: times})


def clock_of(design: Design, history: History | None) -> Field | None:
    """The column by which new rows are placed in time."""
    return design.spec.dates if history and history.are_dates and not history.is_in_utc else design.spec.time


def history_of(sample: Sample) -> History | None:
    """None for a model without a time."""
    spec = sample.design.spec
    if (time := spec.time) is None or spec.dates is None:
        return None
    are_dates = sample.design.codebook.types[spec.dates].kind is Kind.DATE
    clock, label, is_panel = spec.dates if are_dates else time, Field(time.name, Role.LABEL), bool(spec.unit)
    lagged = [field for field in spec.used_fields if field.lag]
    depth = max((field.lag for field in lagged), default=0)
    units = [spec.unit] if spec.unit and lagged else []
    kept = list(dict.fromkeys([PERIOD, *units, *(field._replace(lag=0) for field in lagged)]))

    def last_used(block: Block) -> tuple[float, str, float]:
        columns, place = block.frame.columns, int(block.frame.columns[time].argmax())
        return columns[time][place], columns[label][place].as_py(), columns[PERIOD][place] if PERIOD in columns else 0

    end, last_label, last_period = sample.run(scan(last_used, max), "Finding the last rows")

    def edges(frame: Frame) -> list[tuple[int, Floats, Frame | None]]:
        times = frame.columns[time]
        places = np.flatnonzero(times <= end)
        distinct = places[np.unique(times[places], return_index=True)[1]] if is_panel else places
        outer = np.append(distinct[:1], distinct[-_RECENT:])
        tail = None
        if lagged:
            columns = Frame({field: frame.columns[field] for field in kept}, frame.rows)
            tail = columns[places[frame.columns[PERIOD][places] > last_period - depth]]
        return [(len(places), np.column_stack([times[outer], frame.columns[clock][outer]]), tail)]

    counts, outer, tails = zip(*sample.history.run(scan(edges, operator.iadd), "Finding the last rows"), strict=True)
    pairs = np.concatenate(outer)
    pairs = pairs[np.unique(pairs[:, 0], return_index=True)[1]]
    tail = Frame.joined(tails) if lagged else Frame({}, np.empty(0, np.int64))
    if units:
        tail = _of_units_used(tail, units[0], sample, last_period - depth)
    last_values = [
        LastValues(field.name, field.role, *((cells, None) if isinstance(cells, np.ndarray) else (None, cells)))
        for field, cells in tail.columns.items()
    ]
    times, recent = pairs[-_RECENT:].T.copy()
    zone = sample.design.codebook.types[time].zone or written_zone(last_label, recent[-1] - times[-1])
    periods = int(last_period or sum(counts))
    local = History(are_dates, pairs[0, 1], periods, recent, times, last_label, last_values, sample.calendar, zone)
    if not zone or sample.calendar:
        return local
    utc = replace(local, first=pairs[0, 0], recent=times, is_in_utc=True)
    is_hourly = utc.schedule.unit == "plain" and utc.schedule.step < _HOUR
    return utc if is_hourly or (utc.is_even and not local.is_even) else local


def _of_units_used(tail: Frame, unit: Field, sample: Sample, since: float) -> Frame:
    """Without the units that have no row used after that period, as where a filter leaves them out."""

    def units(block: Block) -> list[Texts]:
        return [block.frame[np.flatnonzero(block.frame.columns[PERIOD] > since)].columns[unit].unique()]

    used = pa.concat_arrays(sample.run(scan(units, operator.iadd), "Finding the last rows")).unique()
    return tail[np.flatnonzero(positions(tail.columns[unit], used) >= 0)]
