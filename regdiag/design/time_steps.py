"""The steps between neighbouring times, also where their numbers alone do not show them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import blank_out, matches, to_floats, to_ints
from regdiag.sources.frame import Field, Frame, Role

_SECONDS_PER_DAY = 86_400
_CLOSE = 1000  # in units of the last place; rounding cannot make longer steps look uneven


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
    """'months' for numbers like 192607, 'days' for numbers like 19260701, and None for any others."""
    return next((unit for unit in ("months", "days") if calendar_counts(times, unit) is not None), None)


def calendar_steps(time: Field, unit: str, frame: Frame) -> Floats:
    """The steps between such numbers, in their unit."""
    counts = calendar_counts(frame.columns[time], unit)
    assert counts is not None
    return np.diff(counts)


def calendar_counts(times: Floats, unit: str) -> Floats | None:
    """Months or days since 1970, or None unless every number spells one."""
    scale = 100 if unit == "days" else 1
    if not ((times >= 100_001 * scale) & (times < 300_000 * scale) & (times == np.floor(times))).all():
        return None
    year_month, day = np.divmod(times.astype(np.int64), scale)
    year, month = np.divmod(year_month, 100)
    if not ((month >= 1) & (month <= 12)).all():
        return None
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    if unit == "months":
        return np.asarray(months.astype(float))
    days = months.astype("datetime64[D]") + (day - 1)
    return days.astype(float) if (days.astype("datetime64[M]") == months).all() else None
