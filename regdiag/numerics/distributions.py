"""Tail probabilities and quantiles. Every p-value comes from a survival function, so small ones keep their digits."""

import numpy as np
from scipy import special

from regdiag.numerics.arrays import Floats


def chi_squared_p(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0.0)))


def f_p(statistic: float, df: float, denominator_df: float) -> float:
    return float(special.fdtrc(df, denominator_df, max(statistic, 0.0)))


def normal_p(statistic: float) -> float:
    """The upper tail."""
    return float(special.ndtr(-statistic))


def two_sided_t_p(statistic: Floats | float, df: float) -> Floats:
    return np.asarray(2 * special.stdtr(df, -np.abs(statistic)) if df > 0 else np.nan * statistic)


def t_critical(level: float, df: float) -> float:
    """The half-width, in standard errors, of an interval with coverage `level`."""
    return -float(special.stdtrit(df, (1 - level) / 2)) if df > 0 else np.nan


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction, which bounds the chance of any false alarm in a family of tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
