"""A panel's periods by the calendar: years that every unit lacks count, and other units' closing dates do not."""

from collections import Counter

import numpy as np
from msgspec import Struct

from regdiag.design.lags import KEY, keyed
from regdiag.design.time_steps import calendar_counts, calendar_unit
from regdiag.engine.dataset import Dataset
from regdiag.numerics.arrays import Floats
from regdiag.records import replace
from regdiag.sources.frame import PERIOD, Frame

_WEEK, _SHORTEST_MONTH = 7, 25
_LARGEST_YEAR = 9999  # longer numbers may be codes, such as 202052 for a week, whose jumps are no gaps


class PanelCalendar(Struct, frozen=True):
    coded: str | None = None
    """The unit of times that are written like 192607."""
    in_months: bool = False
    """Whether days are counted by their months."""
    first: float = 0.0
    step: float = 1.0

    def counts(self, times: Floats) -> Floats:
        """The times on an even scale."""
        counts = calendar_counts(times, self.coded) if self.coded else times
        if counts is None:
            return np.full(len(times), np.nan)
        if not self.in_months:
            return counts
        # A fiscal year of 52 or 53 weeks may close in the first days of the next month.
        days = np.floor(counts - _WEEK).astype(np.int64).astype("datetime64[D]")
        return days.astype("datetime64[M]").astype(float)

    def periods(self, times: Floats) -> Floats:
        return np.asarray(1 + np.floor((self.counts(times) - self.first) / self.step))


def calendar_of(frames: Dataset[Frame], times: Floats, *, are_dates: bool) -> PanelCalendar | None:
    """None if the times keep to no step. The frames are in order, and their periods number the distinct `times`."""
    if len(times) < 2 or not (np.abs(times) < 1e8).all():
        return None
    calendar = PanelCalendar(None if are_dates else calendar_unit(times))
    if not (are_dates or calendar.coded):
        if (times % 1).any() or times[-1] > _LARGEST_YEAR:
            return None
        # Plain numbers are the same clock for all the units.
        steps = Counter(np.diff(times).tolist())
    else:
        steps = steps_within_units(frames, calendar.counts(times))
    if steps and (are_dates or calendar.coded == "days"):
        if usual_step(steps) < _WEEK:  # weekends and holidays are no gaps
            return None
        if usual_step(steps) >= _SHORTEST_MONTH and any(step % usual_step(steps) for step in steps):
            calendar = replace(calendar, in_months=True)
            steps = steps_within_units(frames, calendar.counts(times))
    if not steps or min(steps) <= 0 or any(step % usual_step(steps) for step in steps):
        return None
    return replace(calendar, first=float(calendar.counts(times[:1])[0]), step=usual_step(steps))


def usual_step(steps: Counter[float]) -> float:
    """The commonest, and of equally common ones the shortest."""
    return min(steps, key=lambda step: (-steps[step], step))


def steps_within_units(frames: Dataset[Frame], counts: Floats) -> Counter[float]:
    """How often each step lies between two rows of a unit. `counts` has a value for each period."""

    def tally(rows: Floats) -> Counter[float]:
        keys, periods = rows
        is_step = (np.diff(keys - periods) == 0) & (np.diff(periods) > 0)
        sizes, frequencies = np.unique(np.diff(counts[periods.astype(int) - 1])[is_step], return_counts=True)
        return Counter(dict(zip(sizes.tolist(), frequencies.tolist(), strict=True)))

    def of_frame(frame: Frame) -> tuple[Floats, Counter[float], Floats]:
        rows = np.stack([frame.columns[KEY], frame.columns[PERIOD]])
        return rows[:, :1].copy(), tally(rows), rows[:, -1:].copy()

    steps = Counter[float]()
    before: Floats = np.empty((2, 0))
    for first, inside, last in frames.map(keyed).stream(of_frame, "Counting periods"):
        steps += inside + tally(np.hstack([before, first]))
        before = last if last.size else before
    return steps
