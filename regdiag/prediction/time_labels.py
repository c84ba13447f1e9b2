"""The names of the times ahead, and times as their zone or fiscal year has them."""

import re

import numpy as np
import pyarrow as pa

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import from_numpy
from regdiag.sources.cells.times import typed_days
from regdiag.sources.cells.typed_times import ZONE, on_own_clock, time_labels

QUARTER = r"^(?P<year>\d{4})[-/: ]?[Qq](?P<part>[1-4])$"

_PARTS_A_YEAR = {
    QUARTER: 4,
    r"^[Qq](?P<part>[1-4])[-/ ]?(?P<year>\d{4})$": 4,
    r"^(?P<year>\d{4})H(?P<part>[12])$": 2,
    r"^(?P<year>\d{4})w(?P<part>\d\d?)$": 52,
}
_MILLISECONDS = 86_400_000


def labels_after(last_label: str, last_day: float, days: Floats, *, by_months: bool) -> list[str]:
    """Written like the last fitted time. Named periods count on from its name, since a fiscal year has its own."""
    moments = _moments(days)
    months = moments.astype("datetime64[M]")
    months_on = (months - _moments(np.array([last_day])).astype("datetime64[M]")).astype(int)
    for pattern, parts in _PARTS_A_YEAR.items():
        if found := re.match(pattern, last_label):
            steps = np.round((days - last_day) / 7).astype(int) if parts == 52 else months_on * parts // 12
            years, part = np.divmod(int(found["year"]) * parts + int(found["part"]) - 1 + steps, parts)
            template = last_label.replace(found["year"], "{0}")
            template = re.sub(r"(?<=[QqHw])\d+", "{1}", template)
            return list(map(template.format, years, part + 1))
    if re.fullmatch(r"\d{4}", last_label):
        return list(map(str, int(last_label) + months_on // 12))
    if (days % 1).any():
        return [str(moment).replace("T", " ").removesuffix(".000") for moment in moments]
    names_month = by_months and len(re.findall(r"\d+", last_label)) < 3
    return list(map(str, months if names_month and (months == moments).all() else moments.astype("datetime64[D]")))


def written_zone(label: str, offset: float) -> str | None:
    """As in +01:00, if the label names its zone. The offset is in days."""
    hours, minutes = divmod(abs(round(offset * 1440)), 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if re.search(ZONE, label) else None


def in_zone(utc_days: Floats, zone: str) -> tuple[Floats, list[str]]:
    """The same moments on the zone's clock, and their labels."""
    moments = from_numpy(_moments(utc_days).view(np.int64)).view(pa.timestamp("ms", zone))
    return typed_days(on_own_clock(moments)), [
        re.sub(r"\.000(?=[-+])", "", label) for label in time_labels(moments).to_pylist()
    ]


def in_utc(local_days: Floats, zone: str) -> Floats:
    """An hour that the clocks skip becomes the next, and one that they repeat is the first."""
    import pandas as pd

    local = pd.DatetimeIndex(_moments(np.nan_to_num(local_days, posinf=0, neginf=0)))
    moments = local.tz_localize(zone, ambiguous=np.ones(len(local), bool), nonexistent=pd.Timedelta(hours=1))
    return np.where(np.isfinite(local_days), typed_days(pa.array(moments)), local_days)


def _moments(days: Floats) -> np.ndarray:
    return np.round(days * _MILLISECONDS).astype(np.int64).astype("datetime64[ms]")
