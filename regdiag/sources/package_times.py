"""Times in Stata, SPSS and SAS, which are numbers that only a display format marks out."""

import re

import numpy as np
import pyarrow as pa

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import from_numpy, texts, to_floats
from regdiag.sources.arrow_types import periods

_DAY = 86_400
_PERIODS_A_YEAR = {"y": 1, "h": 2, "q": 4, "m": 12, "w": 52}
_PERIOD_NAMES = {"y": "{0}", "h": "{0}H{1}", "q": "{0}Q{1}", "m": "{0}-{1:02}", "w": "{0}w{1}"}
_SAS_MOMENTS = r"DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(E|B|IS)8601D[TNXZ]"
_SAS_DATES = r"DATE|DDMMYY|MMDDYY|MMYY|YYMM|YYMON|YYQ|MONYY|WEEKDAT|WORDDAT|JULIAN|NLDATE|(E|B|IS)8601DA"


def stata_times(cells: pa.Array, display: str) -> pa.Array | None:
    """None unless the format is one for times."""
    found = re.match(r"%-?(?:t([cdwmqhy])|d)", display)
    if not found:
        return None
    if found[1] in _PERIODS_A_YEAR:
        return _stata_periods(to_floats(cells), found[1])
    return _moments(to_floats(cells) * (1e-3 if found[1] == "c" else _DAY), "1960-01-01")


def spss_times(cells: pa.Array, display: str) -> pa.Array | None:
    """None unless the format is one for times or durations."""
    if re.match(r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS", display):
        return _moments(to_floats(cells), "1582-10-14")
    return from_numpy(to_floats(cells) / _DAY) if re.match(r"[DM]?TIME", display) else None


def sas_times(cells: pa.Array, display: str) -> pa.Array | None:
    """None unless the format is one for times or durations."""
    if re.match(_SAS_MOMENTS, display, re.IGNORECASE):
        return _moments(to_floats(cells), "1960-01-01")
    if re.match(_SAS_DATES, display, re.IGNORECASE):
        return _moments(to_floats(cells) * _DAY, "1960-01-01")
    return from_numpy(to_floats(cells) / _DAY) if re.match(r"(?i)TIME|HHMM|MMSS", display) else None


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
