"""The steps between neighbouring times, also where their numbers alone do not show them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import blank_out, matches, to_floats, to_ints
from regdiag.sources.frame import Field, Frame, Role

_SECONDS_PER_DAY = 86_400
_CLOSE = 1000  # in units of the last place; rounding cannot make longer steps look uneven

_YEAR_AND_PART = {
    "months": (1, 100, 12),  # 192607
    "quarters": (1, 10, 4),  # 19263
    "decimal quarters": (10, 10, 4),  # 1926.3
    "decimal months": (100, 100, 12),  # 1926.07
}
"""What makes such a number whole, what a year then counts, and the parts of a year."""
_CODES = (*_YEAR_AND_PART, "days")


def keys_of(time: Field, frame: Frame) -> Floats:
    """The times, with a finite stand-in after all of them for a missing one."""
    return np.asarray(np.nan_to_num(frame.columns[time], nan=1e300, posinf=1e299, neginf=-1e299))


def steps_of(time: Field, frame: Frame) -> Floats:
    """From each row to the next."""
    return np.diff(keys_of(time, frame)) + np.diff(_remainders(time, frame))


def order_of(time: Field, frame: Frame) -> Ints:
    """The places of the rows, from the earliest to the latest."""
    keys, remainders = keys_of(time, frame), _remainders(time, frame)
    return np.lexsort((remainders, keys)) if remainders.any() else np.argsort(keys, kind="stable")


def _remainders(time: Field, frame: Frame) -> Floats:
    """What each time lost on becoming a float, going by its label, or zeros where that cannot matter.

    A count of days or of nanoseconds since 1970 is rounded to some 300 ns.
    """
    keys, labels = keys_of(time, frame), frame.columns.get(Field(time.name, Role.LABEL))
    if labels is None or not (to_ints(pc.binary_length(labels)) > 15).any():
        return np.zeros(len(keys))
    known = np.sort(keys[np.abs(keys) < 1e19])
    if not (np.diff(known) < _CLOSE * np.spacing(np.abs(known[1:]))).any():
        return np.zeros(len(keys))
    keys = np.where(np.abs(keys) < 1e19, keys, 0)
    if (is_whole := matches(labels, r"^\d{16,19}$") & (keys > 0)).any():
        exact = to_ints(blank_out(labels, ~is_whole).cast(pa.uint64()).view(pa.int64()))
        rounded = np.where(is_whole, keys, 0).astype(np.uint64).view(np.int64)
        return np.where(is_whole, exact - rounded, 0.0)
    if not matches(labels, ":").any():
        return np.zeros(len(keys))
    # Only the fraction of a second is compared, since a label may be in another zone.
    (seconds,) = pc.extract_regex(labels, r"\d:\d\d:\d(?P<seconds>\d(?:\.\d+)?)").flatten()
    lost = np.nan_to_num(to_floats(seconds)) % 1 - (keys - np.floor(keys)) * _SECONDS_PER_DAY
    return np.asarray(((lost + 0.5) % 1 - 0.5) / _SECONDS_PER_DAY)


def calendar_unit(times: Floats) -> str | None:
    """The code of numbers that spell a month, a quarter or, like 19260701, a day. None for any others."""
    return common_unit([calendar_units(times)])


def calendar_units(times: Floats) -> set[str]:
    """The codes that all these numbers fit."""
    return {unit for unit in _CODES if all(calendar_counts(part, unit) is not None for part in (times[:1], times))}


def common_unit(fitting: Iterable[set[str]]) -> str | None:
    """Given the `calendar_units` of each piece of a column."""
    common = set(_CODES).intersection(*fitting)
    return next((unit for unit in _CODES if unit in common), None)


def calendar_steps(time: Field, unit: str, frame: Frame) -> Floats:
    """The steps between such numbers, in days or months."""
    counts = calendar_counts(frame.columns[time], unit)
    assert counts is not None
    return np.diff(counts)


def calendar_counts(times: Floats, unit: str) -> Floats | None:
    """Days since 1970 for the code 'days', and else months. None unless every number fits the code."""
    multiplier, per_year, parts = _YEAR_AND_PART.get(unit, (1, 10_000, 12))
    whole = np.round(times * multiplier)
    if not ((whole >= 1000 * per_year) & (whole < 3000 * per_year) & (whole / multiplier == times)).all():
        return None
    year, part = np.divmod(whole.astype(np.int64), per_year)
    part, day = np.divmod(part, 100 if unit == "days" else 1)
    if not ((part >= 1) & (part <= parts)).all():
        return None
    months = (12 * (year - 1970) + 12 // parts * (part - 1)).astype("datetime64[M]")
    if unit != "days":
        return np.asarray(months.astype(float))
    days = months.astype("datetime64[D]") + (day - 1)
    return days.astype(float) if (days.astype("datetime64[M]") == months).all() else None


def calendar_numbers(days: Floats, unit: str) -> Floats:
    """Days since 1970, written in the code."""
    dates = np.floor(days).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    years, month = np.divmod(months.astype(float) + 12 * 1970, 12)
    if unit == "days":
        return np.asarray(10_000 * years + 100 * (month + 1) + (dates - months).astype(float) + 1)
    multiplier, per_year, parts = _YEAR_AND_PART[unit]
    return np.asarray((per_year * years + month // (12 // parts) + 1) / multiplier)


def months_apart(unit: str) -> int:
    """Of neighbouring numbers in a code other than 'days'."""
    return 12 // _YEAR_AND_PART[unit][2]
