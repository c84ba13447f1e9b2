"""The regular steps that a series' times keep, so that they can be continued."""

from typing import Literal, Self

import numpy as np
from msgspec import Struct

from regdiag.design.time_steps import calendar_counts, calendar_numbers, calendar_unit, months_apart
from regdiag.numerics.arrays import Floats

_TOLERANCE = 1e-3  # of a step
_SHORTEST_MONTH = 25  # between the last trading days of two months


class Schedule(Struct, frozen=True):
    unit: Literal["plain", "months", "weekdays"]
    """A plain step is in the times' own unit."""
    step: float
    last: float
    coded: str | None = None
    """The code of numbers such as 192607."""
    day: float = 1.0
    """Of the month, under monthly steps. A shorter month takes its last day."""

    @classmethod
    def of(cls, times: Floats, *, are_dates: bool) -> Self:
        """From some of the last times, which rise. Where the steps differ, the median one is taken."""
        coded = None if are_dates else calendar_unit(times)
        days = _as_days(times, coded)
        steps, last = np.diff(days), float(times[-1])
        if not len(steps):
            if coded and coded != "days":
                return cls("months", months_apart(coded), last, coded)
            return cls("plain", 1.0, last, coded)
        if are_dates or coded:
            months = np.diff(months_of(days))
            if steps.min() >= _SHORTEST_MONTH and months.min() > 0 and (np.ptp(steps) > 0 or np.ptp(months) == 0):
                return cls("months", _median(months), last, coded, _day_of_month(np.floor(days)))
            if _median(steps) == 1 and steps.max() > 2 and np.is_busday(_dates(days)).all():
                return cls("weekdays", 1.0, last, coded)
        is_even = np.ptp(steps) <= _TOLERANCE * steps.min()
        return cls("plain", float(steps.mean()) if is_even else _median(steps), last, coded)

    def steps_to(self, times: Floats) -> Floats:
        """How many steps each time lies after the last, or NaN if it falls between two."""
        if self.coded and calendar_counts(times, self.coded) is None:
            return np.full(len(times), np.nan)
        days, last = _as_days(times, self.coded), _as_days(np.array([self.last]), self.coded)
        if self.unit == "plain":
            steps = (days - last) / self.step
        elif self.unit == "weekdays":
            steps = np.where(np.is_busday(_dates(days)), np.busday_count(_dates(last), _dates(days)), np.nan)
        else:
            steps = (months_of(days) - months_of(last)) / self.step
        return np.where(np.abs(steps - np.round(steps)) <= _TOLERANCE, np.round(steps), np.nan)

    def next_times(self, count: int) -> Floats:
        """The times that follow the last."""
        steps, last = np.arange(1, count + 1), _as_days(np.array([self.last]), self.coded)
        if self.unit == "plain":
            days = last + self.step * steps
        elif self.unit == "weekdays":
            days = np.busday_offset(_dates(last), steps).astype(float) + last % 1
        else:
            months = months_of(last) + int(self.step) * steps
            days = np.minimum(first_days(months) + self.day, first_days(months + 1)) - 1 + last % 1
        return calendar_numbers(days, self.coded) if self.coded else np.asarray(days)


def _day_of_month(days: Floats) -> float:
    """The day that monthly dates aim at: 31 for month ends, and for the last trading days of months."""
    own, is_end = days - first_days(months_of(days)) + 1, months_of(days + 1) > months_of(days)
    if not is_end.all() and ((own == own.max()) | is_end).all():
        return float(own.max())
    return 31.0 if is_end.any() and (months_of(days + 4) > months_of(days)).all() else float(own[-1])


def _as_days(times: Floats, coded: str | None) -> Floats:
    counts = calendar_counts(times, coded) if coded else None
    return times if counts is None else first_days(counts) if coded != "days" else counts


def _dates(days: Floats) -> np.ndarray:
    return np.floor(days).astype(np.int64).astype("datetime64[D]")


def months_of(days: Floats) -> Floats:
    return _dates(days).astype("datetime64[M]").astype(float)


def first_days(months: Floats) -> Floats:
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(float)


def _median(steps: Floats) -> float:
    """One of the steps, never the mean of two."""
    return float(np.sort(steps)[(len(steps) - 1) // 2])
