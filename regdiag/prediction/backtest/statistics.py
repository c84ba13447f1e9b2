"""The textbook tests of a backtest."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import chi_squared_p, f_p, normal_p, two_sided_t_p
from regdiag.prediction.backtest.totals import Backtest
from regdiag.traits import Trait


class Statistic(NamedTuple):
    value: float
    distribution: str
    df: tuple[int, ...]
    p_value: float


def bias(backtest: Backtest) -> Statistic:
    """That the errors have a mean of zero, allowing for the error in the estimates."""
    backtest, m = backtest.judged, backtest.n
    if m < 2:
        raise Undefined("it needs at least two new rows")
    shared = np.nan_to_num(backtest.predictor.covariance.variances(np.atleast_2d(backtest.gradient_sum) / m)[0])
    if not (variance := backtest.errors.squares / (m - 1) / m + shared) > 0:
        raise Undefined("the errors do not vary")
    t = backtest.errors.mean / math.sqrt(variance)
    return Statistic(t, "t", (m - 1,), float(two_sided_t_p(t, m - 1)))


def chow_forecast(backtest: Backtest, df_residual: int) -> Statistic:
    """Chow's (1960) predictive test: the rise in RSS on adding the new rows, over m·s²."""
    predictor = backtest.predictor
    if not predictor.has(Trait.LEAST_SQUARES) or predictor.has(Trait.WEIGHS_BY_COVARIANCE):
        raise Undefined("it is a test for least squares")
    if predictor.effects:
        raise Undefined("the absorbed effects would have to be fitted again")
    gram = np.asarray(backtest.gram) * predictor.covariance.variance
    cross = gram[:-1, -1]
    rise = gram[-1, -1] - cross @ np.linalg.solve(np.eye(len(cross)) + gram[:-1, :-1], cross)
    f = float(rise) / (backtest.n * predictor.covariance.variance)
    return Statistic(f, "F", (backtest.n, df_residual), f_p(f, backtest.n, df_residual))


def kupiec(backtest: Backtest) -> Statistic:
    """Kupiec's (1995) likelihood ratio, that the share of rows outside the interval is what it should be."""
    _require_intervals(backtest)
    misses, expected = backtest.misses, backtest.expected_misses
    return _likelihood_ratio(np.array([backtest.n - misses, misses]), np.array([backtest.n - expected, expected]))


def christoffersen(backtest: Backtest) -> Statistic:
    """Christoffersen's (1998) likelihood ratio, that a miss is no likelier after a miss."""
    _require_intervals(backtest)
    counts = backtest.transitions
    if not counts.sum():
        raise Undefined("it needs new rows that follow one another in time")
    if (misses := backtest.misses) in (0, backtest.n):
        how = "falls below its quantile" if backtest.hits else "misses its interval"
        raise Undefined(f"{'every' if misses else 'no'} row {how}")
    return _likelihood_ratio(counts, np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum())


def hosmer_lemeshow(backtest: Backtest) -> Statistic:
    statistic, df = backtest.ranking.hosmer_lemeshow(were_fitted=False)
    return Statistic(statistic, "chi2", (df,), chi_squared_p(statistic, df))


def spiegelhalter(backtest: Backtest) -> Statistic:
    z = backtest.ranking.spiegelhalter()
    return Statistic(z, "normal", (), 2 * normal_p(abs(z)))


def _require_intervals(backtest: Backtest) -> None:
    if not (backtest.predictor.has_forecast_intervals or backtest.hits):
        raise Undefined("this model has no forecast intervals")


def _likelihood_ratio(counts: np.ndarray, expected: Floats) -> Statistic:
    seen = counts > 0
    statistic = max(0.0, 2 * float(counts[seen] @ np.log(counts[seen] / expected[seen])))
    return Statistic(statistic, "chi2", (1,), chi_squared_p(statistic, 1))


class ForecastTest(NamedTuple):
    title: str
    null: str
    run: Callable[[Backtest, Mapping[str, Any]], Statistic]
    """It is also given the report's `model`."""
    is_for_probabilities: bool = False


FORECAST_TESTS = {
    "bias": ForecastTest(
        "Forecast bias", "the forecast errors have a mean of zero", lambda backtest, _: bias(backtest)
    ),
    "chow-forecast": ForecastTest(
        "Chow's forecast test",
        "the new rows follow the fitted model",
        lambda backtest, model: chow_forecast(backtest, model["df_resid"]),
    ),
    "kupiec": ForecastTest(
        "Kupiec", "the intervals miss as often as they should", lambda backtest, _: kupiec(backtest)
    ),
    "christoffersen": ForecastTest(
        "Christoffersen", "a miss is no likelier after a miss", lambda backtest, _: christoffersen(backtest)
    ),
    "hosmer-lemeshow": ForecastTest(
        "Hosmer-Lemeshow",
        "the probabilities are right",
        lambda backtest, _: hosmer_lemeshow(backtest),
        True,
    ),
    "spiegelhalter": ForecastTest(
        "Spiegelhalter", "the probabilities are right", lambda backtest, _: spiegelhalter(backtest), True
    ),
}
