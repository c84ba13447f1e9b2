"""Tail probabilities and quantiles. Every p-value comes from a survival function, so small ones keep their digits."""

import math
from functools import lru_cache

import numpy as np

from regdiag.numerics.arrays import Floats
from regdiag.numerics.incomplete_beta import beta_kernel, incomplete_beta, incomplete_betas

_ENDLESS_DF = 1e30  # F is then χ², and t normal, to the last digit
_FEW = 100  # values, which are quicker one by one
_MANY = 20_000  # values, for which scipy is worth loading


def chi_squared_p(statistic: float, df: float) -> float:
    return f_p(statistic / df, df, math.inf) if df > 0 else math.nan


def f_p(statistic: float, df: float, denominator_df: float) -> float:
    """With infinitely many degrees of freedom below, it is the χ² test of `df` times the statistic."""
    if math.isnan(statistic) or not (0 < df < math.inf and denominator_df > 0):
        return math.nan
    above, below = float(df), min(float(denominator_df), _ENDLESS_DF)
    return incomplete_beta(below / 2, above / 2, max(float(statistic), 0.0) * (above / below))


def normal_p(statistic: float) -> float:
    """The upper tail."""
    return math.erfc(statistic / math.sqrt(2)) / 2


def normal_quantiles(shares: Floats) -> Floats:
    """For shares strictly between 0 and 1."""
    from statistics import NormalDist

    return np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float, len(shares))


def two_sided_t_p(statistic: Floats | float, df: Floats | float) -> Floats:
    """Normal where `df` is infinite."""
    if np.broadcast(statistic, df).size > _MANY:
        from scipy import special

        return np.asarray(2 * special.stdtr(np.where(df > 0, df, np.nan), -np.abs(statistic)))
    with np.errstate(over="ignore"):
        return _each_f_p(np.square(statistic), 1, df)


def f_p_values(statistics: Floats, df: float, denominator_dfs: Floats) -> Floats:
    """`f_p` of each, for finite degrees of freedom."""
    if len(statistics) > _MANY:
        from scipy import special

        return np.asarray(special.fdtrc(df, denominator_dfs, np.maximum(statistics, 0)))
    return _each_f_p(statistics, df, denominator_dfs)


def _each_f_p(statistics: Floats, df: float, denominator_dfs: Floats | float) -> Floats:
    pairs = np.broadcast(statistics, denominator_dfs)
    if pairs.size <= _FEW or not df > 0:
        return np.array([f_p(statistic, df, below) for statistic, below in pairs]).reshape(pairs.shape)
    statistics, below = np.broadcast_arrays(statistics, np.minimum(denominator_dfs, _ENDLESS_DF))
    p_values, known = np.full(pairs.shape, np.nan), ~np.isnan(statistics) & (below > 0)
    p_values[known] = incomplete_betas(below[known] / 2, df / 2, np.maximum(statistics[known], 0) * (df / below[known]))
    return p_values


@lru_cache(maxsize=4096)
def t_critical(level: float, df: float) -> float:
    """The half-width, in standard errors, of an interval with coverage `level`."""
    if not df > 0:
        return math.nan
    if df < 1 or not 0.01 < level < 1:
        from scipy import special

        return abs(float(special.stdtrit(df, (1 - level) / 2)))
    target, df = math.log(1 - level), min(float(df), _ENDLESS_DF)
    t, step = math.sqrt(-2 * target), math.inf
    if df < _ENDLESS_DF:
        terms = _fisher_expansion(t_critical(level, math.inf), df)
        t = sum(terms)
        if max(map(abs, terms[-2:])) < 1e-9 * t and df > 1_000:  # then what it leaves out is below rounding
            return t
    # log p is concave in log t, so Newton's method cannot go astray.
    while abs(step) > 1e-8:
        p = f_p(t * t, 1, df)
        step = (math.log(p) - target) * p / (2 * beta_kernel(df / 2, 0.5, t * t / df))
        t *= math.exp(step)
    return t


def _fisher_expansion(z: float, df: float) -> list[float]:
    """The first terms of a t quantile about the normal one (Abramowitz and Stegun, 26.7.5)."""
    s = z * z
    return [
        z,
        z * (s + 1) / (4 * df),
        z * ((5 * s + 16) * s + 3) / (96 * df**2),
        z * (((3 * s + 19) * s + 17) * s - 15) / (384 * df**3),
        z * ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / (92160 * df**4),
    ]


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction, which bounds the chance of any false alarm in a family of tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
