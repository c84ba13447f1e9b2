"""Where the fitted rows end: their last times, and the last values that lags need."""

import operator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.panel_calendar import PanelCalendar
from regdiag.design.sample import Sample
from regdiag.engine.plans import scan
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, blank_out, positions, texts
from regdiag.prediction.schedule import Schedule
from regdiag.sources.frame import PERIOD, Field, Frame, Kind, Role

_RECENT = 64


@dataclass(frozen=True, eq=False)
class History:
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
    tail: Frame
    """The rows of the last periods, in order of unit and period."""
    calendar: PanelCalendar | None = None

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

    def to_json(self) -> dict[str, Any]:
        columns = [
            {"name": field.name, "role": field.role.value, "values": cells}
            if isinstance(cells, np.ndarray)
            else {"name": field.name, "role": field.role.value, "labels": cells.to_pylist()}
            for field, cells in self.tail.columns.items()
        ]
        return {
            "are_dates": self.are_dates,
            "first": self.first,
            "periods": self.periods,
            "recent": self.recent,
            "recent_times": self.recent_times,
            "last_label": self.last_label,
            "tail": columns,
            **({"calendar": asdict(self.calendar)} if self.calendar else {}),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        columns = {
            Field(each["name"], Role(each["role"])): np.array(each["values"], dtype=float)
            if "values" in each
            else _labels(each["labels"])
            for each in saved["tail"]
        }
        recent, recent_times = (np.array(saved[key], dtype=float) for key in ("recent", "recent_times"))
        tail = Frame(columns, np.zeros(len(columns[PERIOD]), np.int64))
        calendar = PanelCalendar(**saved["calendar"]) if "calendar" in saved else None
        return cls(
            saved["are_dates"],
            saved["first"],
            saved["periods"],
            recent,
            recent_times,
            saved["last_label"],
            tail,
            calendar,
        )


def clock_of(design: Design, history: History | None) -> Field | None:
    """The column by which new rows are placed in time."""
    return design.spec.dates if history and history.are_dates else design.spec.time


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
    tail = Frame.joined(tails) if lagged else Frame({PERIOD: np.empty(0)}, np.empty(0, np.int64))
    if units:
        tail = _of_units_used(tail, units[0], sample, last_period - depth)
    recent_times, recent = pairs[-_RECENT:].T.copy()
    return History(
        are_dates, pairs[0, 1], int(last_period or sum(counts)), recent, recent_times, last_label, tail, sample.calendar
    )


def _of_units_used(tail: Frame, unit: Field, sample: Sample, since: float) -> Frame:
    """Without the units that have no row used after that period, as where a filter leaves them out."""

    def units(block: Block) -> list[Texts]:
        return [block.frame[np.flatnonzero(block.frame.columns[PERIOD] > since)].columns[unit].unique()]

    used = pa.concat_arrays(sample.run(scan(units, operator.iadd), "Finding the last rows")).unique()
    return tail[np.flatnonzero(positions(tail.columns[unit], used) >= 0)]


def _labels(saved: list[str | None]) -> Any:
    from_text = texts(label or "" for label in saved)
    return blank_out(from_text, np.array([label is None for label in saved], dtype=bool))
