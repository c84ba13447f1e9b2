"""Axis labels for terminal plots. uniplot's own show 0.000005 as 0.0, and overflow on dates before 1678."""

import math
from typing import TypeAlias

import numpy as np

from regdiag.render.window import Range

Tick: TypeAlias = tuple[float, str]

_DAYS_IN = {"Y": 365.25, "M": 30.44, "D": 1, "m": 1 / 1440, "s": 1 / 86_400}


def ticks(scale: str, limits: Range, most: int) -> list[Tick]:
    low, high = limits
    if scale == "days":
        return _dates(low, high, most)
    if scale == "log" and high > 20 * low:
        powers = _round_values(math.log10(low), math.log10(high), most, least_step=1)
        return [(10.0**power, f"{10.0**power:g}") for power in powers]
    values = _round_values(low, high, most, least_step=1 if scale == "integer" else 0)
    return [(value, f"{value:.14g}") for value in values]


def _round_values(low: float, high: float, most: int, least_step: float) -> list[float]:
    rough = max((high - low) / most, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return [multiple * step for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _dates(low: float, high: float, most: int) -> list[Tick]:
    unit = next((unit for unit, days in _DAYS_IN.items() if high - low >= 2.5 * days), "s")
    origin = 1970 if unit == "Y" else 0  # so that years come out round
    counts = _round_values(origin + low / _DAYS_IN[unit], origin + high / _DAYS_IN[unit], most, least_step=1)
    moments = (np.array(counts, np.int64) - origin).astype(f"datetime64[{unit}]")
    days = moments.astype("datetime64[s]").astype(np.int64) * _DAYS_IN["s"]
    return [(float(day), str(moment).replace("T", " ")) for day, moment in zip(days, moments, strict=True)]
