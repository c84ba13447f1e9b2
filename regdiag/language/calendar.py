"""The parts of a date, from days since 1970-01-01."""

import numpy as np

from regdiag.numerics.arrays import Floats

SEASONS = ("month", "quarter", "weekday")
"""As terms, these are categories."""
CALENDAR = (*SEASONS, "year")


def calendar_part(function: str, days: Floats) -> Floats:
    """Seasons are numbered from 1, and Monday is 1."""
    is_known = np.isfinite(days)
    whole = np.floor(np.where(is_known, days, 0)).astype(np.int64)
    if function == "weekday":
        part = (whole + 3) % 7 + 1
    else:
        years, months = np.divmod(whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64), 12)
        part = {"year": years + 1970, "quarter": months // 3 + 1, "month": months + 1}[function]
    return np.where(is_known, part, np.nan)
