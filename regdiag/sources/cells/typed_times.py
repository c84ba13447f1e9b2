"""Durations, and the clocks of times that have a zone."""

import datetime
import zoneinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.arrow import Texts, blank_out, from_numpy, matches, texts, to_bools, to_floats, to_ints

ZONE = r"(\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[aApP][mM])?) ?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?)\s*$"
"""The end of a written time that names its zone. The group is what comes before the zone."""

TICKS_PER_DAY = {"s": 86_400, "ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}
_DAY = TICKS_PER_DAY["s"]
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_CALENDAR_SECONDS = (-719_000 * _DAY, 2_932_890 * _DAY)  # within the years 1 to 9999, which Python knows
SPAN = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])


def duration_days(cells: pa.Array) -> Floats | None:
    """None unless the cells are durations or times of day. An interval is one if it has no months, which vary."""
    if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
        return (
            to_floats(cells.view(pa.int32() if cells.type.bit_width == 32 else pa.int64()))
            / TICKS_PER_DAY[cells.type.unit]
        )
    if cells.type != pa.month_day_nano_interval() or not len(cells):
        return None
    spans = np.frombuffer(cells.buffers()[1], SPAN, cells.offset + len(cells))[cells.offset :]
    is_known = to_bools(cells.is_valid())
    if spans["months"][is_known].any():
        return None
    return np.where(is_known, spans["days"] + spans["nanoseconds"] / TICKS_PER_DAY["ns"], np.nan)


def infinities(moments: pa.Array) -> Floats:
    """±inf where a date or timestamp is a database's infinity, which is its type's largest number. Elsewhere 0."""
    bits = moments.type.bit_width
    ticks, largest = to_ints(moments.view(pa.int32() if bits == 32 else pa.int64())), 2 ** (bits - 1) - 1
    return np.select([ticks >= largest, ticks <= -largest], [np.inf, -np.inf])


def zone_of(moments: pa.Array) -> datetime.tzinfo | None:
    """None if this machine has no rules for the zone of these timestamps."""
    name = moments.type.tz
    try:
        return datetime.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else zoneinfo.ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        return None


def _local(moments: pa.Array) -> tuple[pa.Array, Bools]:
    """The times on their own clock, and which of them it shows for the second time. Arrow's rules end in 2037."""
    zone, ticks = zone_of(moments), to_ints(moments)
    per_second = TICKS_PER_DAY[moments.type.unit] // _DAY
    seconds = (ticks // per_second).clip(*_CALENDAR_SECONDS)

    def clocks(wanted: Ints) -> Ints:
        shown = ((_EPOCH + datetime.timedelta(seconds=second)).astimezone(zone) for second in wanted.tolist())
        pairs = [((clock.utcoffset() or datetime.timedelta()).total_seconds(), clock.fold) for clock in shown]
        return np.array(pairs, np.int64).reshape(-1, 2)

    # The rules are asked about each day, and about each moment only round a change of the clocks.
    days, places = np.unique(seconds // _DAY * _DAY, return_inverse=True)
    before, after = clocks(days - _DAY), clocks(days + _DAY)
    found, is_near = after[places], (before != after).any(axis=1)[places]
    near, places = np.unique(seconds[is_near], return_inverse=True)
    found[is_near] = clocks(near)[places]
    local = ticks + np.where(infinities(moments) == 0, found[:, 0] * per_second, 0)
    return from_numpy(local, to_bools(moments.is_null())).view(pa.timestamp(moments.type.unit)), found[:, 1] == 1


def on_own_clock(cells: pa.Array) -> pa.Array | None:
    """Typed or written times with their zone taken off, or None if they have none."""
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return _local(cells)[0]
    if pa.types.is_string(cells.type) and matches(cells, ZONE).any():
        return pc.replace_substring_regex(cells, ZONE, r"\1")
    return None


def time_labels(moments: pa.Array) -> Texts:
    """As their own clock shows them. When clocks go back, the repeated hour is told apart by its offset."""
    ends = infinities(moments)
    local, is_repeat = blank_out(moments, ends != 0), np.zeros(len(moments), bool)
    if pa.types.is_timestamp(moments.type) and moments.type.tz:
        local, is_repeat = _local(local)
    labels = pc.replace_substring_regex(local.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if is_repeat.any():
        repeats, mask = np.flatnonzero(is_repeat), from_numpy(is_repeat)
        minutes = (to_ints(local) - to_ints(moments))[repeats] * 1440 // TICKS_PER_DAY[moments.type.unit]
        written = zip(local.filter(mask).cast(pa.string()).to_pylist(), minutes.tolist(), strict=True)
        in_full = (f"{clock}{'-' if by < 0 else '+'}{abs(by) // 60:02}{abs(by) % 60:02}" for clock, by in written)
        labels = pc.replace_with_mask(labels, mask, texts(in_full))
    return pc.coalesce(labels, texts(["-infinity", "infinity"]).take(from_numpy((ends > 0).astype(int), ends == 0)))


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
