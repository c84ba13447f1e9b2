"""Tail probabilities and quantiles. Every p-value comes from a survival function, so small ones keep their digits."""

import math
from functools import lru_cache

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.numerics.arrays import Floats


def chi_squared_p(statistic: float, df: float) -> float:
    return float(scipy.special.chdtrc(df, np.maximum(statistic, 0))) if df > 0 else math.nan


def f_p(statistic: float, df: float, denominator_df: float) -> float:
    """With infinitely many degrees of freedom below, it is the χ² test of `df` times the statistic."""
    if denominator_df == math.inf:
        return chi_squared_p(df * statistic, df)
    return float(f_p_values(statistic, df, denominator_df))


def f_p_values(statistics: Floats | float, df: float, denominator_dfs: Floats | float) -> Floats:
    """For finite degrees of freedom."""
    return np.asarray(scipy.special.fdtrc(df, denominator_dfs, np.maximum(statistics, 0)))


def normal_p(statistic: float) -> float:
    """The upper tail."""
    return math.erfc(statistic / math.sqrt(2)) / 2


def normal_quantiles(shares: Floats) -> Floats:
    return np.asarray(scipy.special.ndtri(shares))


def two_sided_t_p(statistic: Floats | float, df: Floats | float) -> Floats:
    """Normal where `df` is infinite."""
    return np.asarray(2 * scipy.special.stdtr(df, -np.abs(statistic)))


@lru_cache(maxsize=4096)
def t_critical(level: float, df: float) -> float:
    """The half-width, in standard errors, of an interval with coverage `level`."""
    return abs(float(scipy.special.stdtrit(df, (1 - level) / 2)))


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction, which bounds the chance of any false alarm in a family of tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
