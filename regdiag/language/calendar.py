"""The parts of a date, from days since 1970-01-01."""

import numpy as np

from regdiag.numerics.arrays import Floats

SEASONS = ("month", "quarter", "weekday", "hour")
"""As terms, these are categories."""
CALENDAR = (*SEASONS, "year")


def calendar_part(function: str, days: Floats) -> Floats:
    """Hours are numbered from 0 and other seasons from 1. Monday is 1."""
    is_known = np.isfinite(days)
    days = np.where(is_known, days, 0)
    whole = np.floor(days).astype(np.int64)
    if function == "hour":
        milliseconds = np.round((days - whole) * 86_400_000).astype(np.int64)  # days in a float are not exact
        part = milliseconds // 3_600_000 % 24
    elif function == "weekday":
        part = (whole + 3) % 7 + 1
    else:
        years, months = np.divmod(whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64), 12)
        part = {"year": years + 1970, "quarter": months // 3 + 1, "month": months + 1}[function]
    return np.where(is_known, part, np.nan)
