"""Tail probabilities and quantiles. Every p-value comes from a survival function, so small ones keep their digits."""

import numpy as np
from scipy import special

from regdiag.numerics.arrays import Floats


def chi_squared_p(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0.0)))


def f_p(statistic: float, df: float, denominator_df: float) -> float:
    """With infinitely many degrees of freedom below, it is the χ² test of `df` times the statistic."""
    if np.isinf(denominator_df):
        return chi_squared_p(df * statistic, df)
    return float(special.fdtrc(df, denominator_df, max(statistic, 0.0)))


def normal_p(statistic: float) -> float:
    """The upper tail."""
    return float(special.ndtr(-statistic))


def two_sided_t_p(statistic: Floats | float, df: Floats | float) -> Floats:
    """Normal where `df` is infinite."""
    return np.asarray(2 * special.stdtr(np.where(df > 0, df, np.nan), -np.abs(statistic)))


def t_critical(level: float, df: float) -> float:
    """The half-width, in standard errors, of an interval with coverage `level`."""
    if np.isinf(df):
        return -float(special.ndtri((1 - level) / 2))
    return -float(special.stdtrit(df, (1 - level) / 2)) if df > 0 else np.nan


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction, which bounds the chance of any false alarm in a family of tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
