"""Dates and times, as days since 1970-01-01."""

import math
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, blank_out, matches, texts, to_bools, to_floats, to_ints
from regdiag.sources.cells.numbers import numbers_in
from regdiag.sources.cells.profile import Cells, ColumnProfile, Trait
from regdiag.sources.cells.typed_times import TICKS_PER_DAY, infinities

ASK_FOR_ORDER = f"Add {option('dates', 'dmy')} if the day comes first, or {option('dates', 'mdy')} if the month does."

_MONTH = "(?:0?[1-9]|1[0-2])"
_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?:(?:T|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?)?)?"
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[-./] ?(?P<second>\d\d?)[-./] ?(\d{4})"
_BEFORE_SHORT_YEAR = rf"(?i)^(\d\d?[-./]\d\d?[-./]|\d\d?[- ]?{_NAME}[- ]?|{_NAME}-)"
_CENTURIES = {r"(69|[7-9]\d)($| )": r"\119\2\3", r"(\d\d)($| )": r"\120\2\3"}
_RESPELLINGS = {
    r"^(\d{4})[./](\d\d?)[./](\d\d?)": r"\1-\2-\3",
    r"^(\d{4})[-/mM](\d\d?)$": r"\1-\2-01",
    r"^(\d\d?)[-/](\d{4})$": r"\2-\1-01",
    rf"(?i)^(\d{{4}})({_NAME})$": r"\1 \2",
    r"(?i)^Q([1-4])[-/ ]?(\d{4})$": r"\2Q\1",
    **{rf"(?i)^(\d{{4}})[-/: ]?Q{quarter}$": rf"\1-{3 * quarter - 2:02}-01" for quarter in (1, 2, 3, 4)},
}
# pandas would also take '12' and 'March' for dates, and would swap a month above 12 with the day.
_COMPLETE = (
    rf"(?i)^(?:\d{{4}}-{_MONTH}-\d\d?|\d{{4}}[- ]{_NAME}(?:[- ]\d\d?)?|(?:[a-z]{{3,9}},? )??"
    rf"(?:(?:\d\d?(?:st|nd|rd|th|\.)?[-/ ]?)?{_NAME}[-/, ]*|{_NAME} \d\d?(?:st|nd|rd|th)?,? )\d{{4}}){_CLOCK}$"
)


def typed_days(cells: pa.Array) -> Floats:
    """Dates and timestamps. Those with a time zone count in UTC."""
    moments = cells if pa.types.is_timestamp(cells.type) else cells.cast(pa.timestamp("ms"))
    per_day = TICKS_PER_DAY[moments.type.unit]
    days, ticks = np.divmod(to_ints(moments), per_day)
    return np.where(to_bools(moments.is_valid()), days + ticks / per_day + infinities(cells), np.nan)


def iso_days(cells: Texts) -> Floats | None:
    """The quick reading, which fails unless every cell is null or an ISO date."""
    for unit in ("us", "ns"):  # nanoseconds span only the years 1678 to 2261
        with suppress(pa.ArrowInvalid):
            cells[:64].cast(pa.timestamp(unit))
            return typed_days(cells.cast(pa.timestamp(unit)))
    return None


def written_days(cells: Cells, order: str, profile: ColumnProfile) -> Floats:
    """NaN where a trimmed cell is no date. `order` decides only the cells that could be read either way."""
    written = cells.values
    if (days := iso_days(written)) is not None:
        return days
    profile.note(Trait.SHORT_YEAR, cells, matches(written, _BEFORE_SHORT_YEAR + r"\d\d($| )"))
    profile.note(Trait.YEAR_OF_EITHER_CENTURY, cells, matches(written, _BEFORE_SHORT_YEAR + r"([45]\d|6[0-8])($| )"))
    for year, with_century in _CENTURIES.items() if Trait.SHORT_YEAR in profile.first else ():
        written = pc.replace_substring_regex(written, _BEFORE_SHORT_YEAR + year, with_century)
    written = _year_first(written, cells, order, profile)
    for spelling, standard in _RESPELLINGS.items():
        written = pc.replace_substring_regex(written, spelling, standard)
    written = blank_out(written, ~matches(written, _COMPLETE))
    if (days := iso_days(written)) is not None:
        return days
    import pandas as pd

    return typed_days(pa.array(pd.to_datetime(written.to_pylist(), format="mixed", errors="coerce", utc=True)))


def _year_first(written: Texts, cells: Cells, order: str, profile: ColumnProfile) -> Texts:
    parts = pc.extract_regex(written, _DAY_AND_MONTH.replace(r"(\d{4})", r"\d{4}"))
    first, second = (to_floats(part) for part in parts.flatten())
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    profile.note(Trait.DAY_FIRST, cells, day_first)
    profile.note(Trait.MONTH_FIRST, cells, month_first)
    profile.note(Trait.DAY_OR_MONTH, cells, (first <= 12) & (second <= 12) & (first != second))
    as_day_first = day_first | (~month_first & (order == "dmy"))
    return pc.coalesce(
        pc.replace_substring_regex(blank_out(written, ~as_day_first), _DAY_AND_MONTH, r"\3-\2-\1"),
        pc.replace_substring_regex(written, _DAY_AND_MONTH, r"\3-\1-\2"),
    )


def parse_time(text: str, day_order: str | None) -> float | None:
    """One typed value in the units of a time column, or None if it is neither a number nor a date."""
    cells, profile = texts([text.strip()]), ColumnProfile()
    value = float(numbers_in(cells, ".")[0])
    if math.isnan(value):
        value = float(written_days(Cells(cells), day_order or "dmy", profile)[0])
    if not math.isfinite(value):
        return None
    if day_order is None and Trait.DAY_OR_MONTH in profile.first:
        raise UserError(f"{quoted(text)} could be one of two dates. {ASK_FOR_ORDER}")
    return value
