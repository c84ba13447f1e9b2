"""Times in Stata, SPSS and SAS, which are numbers that only a display format marks out."""

import re

import numpy as np
import pyarrow as pa

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import from_numpy, texts, to_floats
from regdiag.sources.arrow.types import periods

_DAY = 86_400
_PERIODS_A_YEAR = {"y": 1, "h": 2, "q": 4, "m": 12, "w": 52}
_PERIOD_NAMES = {"y": "{0}", "h": "{0}H{1}", "q": "{0}Q{1}", "m": "{0}-{1:02}", "w": "{0}w{1}"}
# The months that began after a leap second, from the IERS's list.
_LEAP_MONTHS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 1983-07 1985-07 1988-01 "
    "1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01 2012-07 2015-07 2017-01"
)
_SAS_DURATIONS = r"TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(E|B|IS)8601(TM|TZ|LZ)"
_SAS_MOMENTS = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|EURDFDT|NLDATM[A-Z]*|(E|B|IS)8601(D[TNXZ]|LX)"
)
_SAS_DATES = (
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|MONYY|(WEEK|WORD)DAT[EX]|JULIAN|JULDAY|YEAR|QTRR?|MONTH"
    r"|MONNAME|WEEK[UVW]|WEEKDAY|DOWNAME|DAY|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|NLDATE[A-Z]*|(E|B|IS)8601DA"
)


def stata_times(cells: pa.Array, display: str) -> pa.Array | None:
    """None unless the format is one for times."""
    found = re.match(r"%-?(?:t([cCdwmqhy])|d)", display)
    if not found:
        return None
    if found[1] in _PERIODS_A_YEAR:
        return _stata_periods(to_floats(cells), found[1])
    seconds = to_floats(cells) * (1e-3 if found[1] in ("c", "C") else _DAY)
    return _moments(_without_leap_seconds(seconds) if found[1] == "C" else seconds, "1960-01-01")


def spss_times(cells: pa.Array, display: str) -> pa.Array | None:
    """None unless the format is one for times or durations."""
    if re.match(r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS", display):
        return _moments(to_floats(cells), "1582-10-14")
    return from_numpy(to_floats(cells) / _DAY) if re.match(r"[DM]?TIME", display) else None


def sas_times(cells: pa.Array, display: str) -> pa.Array | None:
    """None unless the format is one for times or durations."""
    # The whole name must match, since users define formats of their own, such as TIMEPT for a visit's number.
    name = display.upper().rstrip("0123456789.")
    if re.fullmatch(_SAS_MOMENTS, name):
        return _sas_moments(to_floats(cells))
    if re.fullmatch(_SAS_DATES, name):
        return _sas_moments(to_floats(cells) * _DAY)
    return from_numpy(to_floats(cells) / _DAY) if re.fullmatch(_SAS_DURATIONS, name) else None


def _sas_moments(seconds: Floats) -> pa.Array | None:
    """SAS has no leap day in the years 4000 and 8000, so its 31DEC9999 is two days short of ours."""
    leap_days = (np.array(["4000-02-29", "8000-02-28"], "datetime64[s]") - np.datetime64("1960-01-01")).astype(np.int64)
    return _moments(seconds + _DAY * np.searchsorted(leap_days, seconds, side="right"), "1960-01-01")


def _without_leap_seconds(seconds: Floats) -> Floats:
    """Seconds since 1960, as a clock shows them. 23:59:60 repeats 23:59:59."""
    midnights = (np.array(_LEAP_MONTHS.split(), "datetime64[s]") - np.datetime64("1960-01-01")).astype(np.int64)
    return seconds - np.searchsorted(midnights + np.arange(len(midnights)), seconds, side="right")


def _moments(seconds: Floats, origin: str) -> pa.Array | None:
    """None if they lie too far off to be times, as when milliseconds were given the format of days."""
    missing = np.isnan(seconds)
    seconds = np.where(missing, 0, seconds)
    if (np.abs(seconds) > 1e12).any():
        return None
    whole = np.floor(seconds)
    ticks = (whole.astype(np.int64) + np.datetime64(origin, "s").astype(np.int64)) * 10**6
    # SPSS counts so many seconds that a double holds only five decimals of one.
    ticks += np.round((seconds - whole) * 1e5).astype(np.int64) * 10
    return from_numpy(ticks, missing).cast(pa.timestamp("us"))


def _stata_periods(counts: Floats, unit: str) -> pa.Array | None:
    missing = np.isnan(counts)
    if (np.abs(counts) > 1e6).any():
        return None
    distinct, places = np.unique(np.floor(np.where(missing, 0, counts)).astype(np.int64), return_inverse=True)
    years, parts = np.divmod(distinct, _PERIODS_A_YEAR[unit])
    if unit != "y":
        years += 1960
    new_year = (years - 1970).astype("datetime64[Y]")
    if unit == "w":
        days = new_year + (7 * parts).astype("timedelta64[D]")
    else:
        days = new_year + (12 // _PERIODS_A_YEAR[unit] * parts).astype("timedelta64[M]")
    starts = from_numpy(days.astype("datetime64[s]").astype(np.int64)).cast(pa.timestamp("s"))
    labels = texts(_PERIOD_NAMES[unit].format(year, part + 1) for year, part in zip(years, parts, strict=True))
    rows = from_numpy(places, missing)
    return periods(from_numpy(counts, missing), starts.take(rows), labels.take(rows))
