"""Durations, and the clocks of times that have a zone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, matches, text, to_bools, to_floats

ZONE = r"(\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[aApP][mM])?) ?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?)\s*$"
"""The end of a written time that names its zone. The group is what comes before the zone."""

TICKS_PER_DAY = {"s": 86_400, "ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}
_SPAN = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])


def duration_days(cells: pa.Array) -> Floats | None:
    """None unless the cells are durations. A database's interval is one if it has no months, whose length varies."""
    if pa.types.is_duration(cells.type):
        return to_floats(cells.cast(pa.int64())) / TICKS_PER_DAY[cells.type.unit]
    if cells.type != pa.month_day_nano_interval() or not len(cells):
        return None
    spans = np.frombuffer(cells.buffers()[1], _SPAN, cells.offset + len(cells))[cells.offset :]
    is_known = to_bools(cells.is_valid())
    if spans["months"][is_known].any():
        return None
    return np.where(is_known, spans["days"] + spans["nanoseconds"] / TICKS_PER_DAY["ns"], np.nan)


def has_known_zone(moments: pa.Array) -> bool:
    """Whether the timestamps have no zone, or one that this machine has the rules of."""
    try:
        pc.local_timestamp(moments[:1])
    except pa.ArrowInvalid:
        return False
    return True


def on_own_clock(cells: pa.Array) -> pa.Array | None:
    """Typed or written times with their zone taken off, or None if they have none."""
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return pc.local_timestamp(cells)
    if pa.types.is_string(cells.type) and matches(cells, ZONE).any():
        return pc.replace_substring_regex(cells, ZONE, r"\1")
    return None


def time_labels(moments: pa.Array) -> Texts:
    """As their own clock shows them. When clocks go back, the repeated hour is told apart by its offset."""
    local = pc.local_timestamp(moments)
    labels = pc.replace_substring_regex(local.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if not moments.type.tz:
        return labels
    first = pc.assume_timezone(local, moments.type.tz, ambiguous="earliest", nonexistent="earliest")
    is_repeat = pc.not_equal(first, moments)
    if not to_bools(is_repeat).any():
        return labels
    in_full = pc.binary_join_element_wise(local.cast(pa.string()), pc.strftime(moments, "%z"), text(""))
    return pc.if_else(is_repeat, in_full, labels)


def coded_days(numbers: Floats) -> Floats:
    """The days that numbers like 192607 and 19260701 stand for. NaN for any other number."""
    in_full = np.where(numbers < 1e6, numbers * 100 + 1, numbers)
    is_code = (numbers == np.floor(numbers)) & (in_full > 1500_00_00) & (in_full < 2300_00_00)
    years, rest = np.divmod(np.where(is_code, in_full, 1970_01_01).astype(np.int64), 10_000)
    months, days = np.divmod(rest, 100)
    month = (12 * (years - 1970) + months - 1).astype("datetime64[M]")
    day = month + (days - 1).astype("timedelta64[D]")
    is_code &= (months >= 1) & (months <= 12) & (day.astype("datetime64[M]") == month)
    return np.where(is_code, day.astype(np.int64), np.nan)
