"""The four tests of a backtest."""

import math
from typing import NamedTuple

import numpy as np

from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import chi_squared_p, f_p, two_sided_t_p
from regdiag.prediction.backtest import Backtest


class Statistic(NamedTuple):
    value: float
    distribution: str
    df: tuple[int, ...]
    p_value: float


def bias(backtest: Backtest) -> Statistic:
    """That the errors have a mean of zero, allowing for the error in the estimates."""
    m = backtest.n
    if m < 2:
        raise Undefined("it needs at least two new rows")
    shared = np.nan_to_num(backtest.predictor.covariance.variances(np.atleast_2d(backtest.gradient_sum) / m)[0])
    if not (variance := backtest.errors.squares / (m - 1) / m + shared) > 0:
        raise Undefined("the errors do not vary")
    t = backtest.errors.mean / math.sqrt(variance)
    return Statistic(t, "t", (m - 1,), float(two_sided_t_p(t, m - 1)))


def chow_forecast(backtest: Backtest, method: str, df_residual: int) -> Statistic:
    """Chow's (1960) predictive test: the rise in RSS on adding the new rows, over m·s²."""
    predictor = backtest.predictor
    if method not in ("ols", "wls", "fgls", "rls", "nlls", "ar1"):
        raise Undefined("it is a test for least squares")
    if predictor.effects:
        raise Undefined("the absorbed effects would have to be fitted again")
    gram = np.asarray(backtest.gram) * predictor.covariance.variance
    cross = gram[:-1, -1]
    rise = gram[-1, -1] - cross @ np.linalg.solve(np.eye(len(cross)) + gram[:-1, :-1], cross)
    f = float(rise) / (backtest.n * predictor.covariance.variance)
    return Statistic(f, "F", (backtest.n, df_residual), f_p(f, backtest.n, df_residual))


def kupiec(backtest: Backtest, level: float) -> Statistic:
    """Kupiec's (1995) likelihood ratio, that the share of rows outside the interval is 1 − level."""
    _require_intervals(backtest)
    misses = backtest.below + backtest.above
    return _likelihood_ratio(np.array([backtest.n - misses, misses]), backtest.n * np.array([level, 1 - level]))


def christoffersen(backtest: Backtest) -> Statistic:
    """Christoffersen's (1998) likelihood ratio, that a miss is no likelier after a miss."""
    _require_intervals(backtest)
    counts = backtest.transitions
    if not counts.sum():
        raise Undefined("it needs new rows that follow one another in time")
    if backtest.below + backtest.above in (0, backtest.n):
        raise Undefined(
            "every row misses its interval" if backtest.below + backtest.above else "no row misses its interval"
        )
    return _likelihood_ratio(counts, np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum())


def _require_intervals(backtest: Backtest) -> None:
    if not backtest.has_intervals:
        raise Undefined("this model has no forecast intervals")


def _likelihood_ratio(counts: np.ndarray, expected: Floats) -> Statistic:
    seen = counts > 0
    statistic = max(0.0, 2 * float(counts[seen] @ np.log(counts[seen] / expected[seen])))
    return Statistic(statistic, "chi2", (1,), chi_squared_p(statistic, 1))
