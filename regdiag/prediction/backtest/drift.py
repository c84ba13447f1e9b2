"""Evidence that a model's level, one of its slopes or its spread has moved on new rows.

Unlike Chow's and Kupiec's tests, none of it assumes normal errors, equal variances or independent rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats
from regdiag.numerics.closed_forms import leverage_corrected
from regdiag.numerics.distributions import chi_squared_p, two_sided_t_p
from regdiag.prediction.backtest.errors import ForecastErrors
from regdiag.prediction.backtest.totals import Backtest
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.tails import Tails

_LEAST_DF = 3
_VOLATILITY_LAGS = 8


class LevelShift(NamedTuple):
    mean_error: float
    size: float
    """Beside the standard deviation of the errors."""
    p_value: float


class SlopeShift(NamedTuple):
    term: str
    change: float
    size: float
    """Of what it does to the forecasts, beside the standard deviation of the errors."""
    p_value: float
    """Corrected for the number of slopes."""


class SpreadShift(NamedTuple):
    ratio: float
    """The size of the errors over what the fit expects."""
    p_wider: float
    p_narrower: float


class Drift(Struct, frozen=True):
    """Each part is None where the rows are too few, or the model has no such thing."""

    level: LevelShift | None
    slope: SlopeShift | None
    spread: SpreadShift | None
    spread_left: SpreadShift | None
    """Once the level and that slope are refitted."""


class _Slope(NamedTuple):
    term: str
    change: float
    p_value: float
    left: Floats
    """What it leaves of the errors."""


def measure_drift(backtest: Backtest, terms: Sequence[str], alpha: float) -> Drift:
    """Of the slopes that have moved at `alpha`, the one is named whose change explains most."""
    backtest = backtest.judged
    predictor, rows = backtest.predictor, backtest.sample
    has_spread = predictor.has_added_errors
    roots = 1 / np.sqrt(rows.error_variances) if has_spread else np.ones(len(rows))
    centred = _centred(rows.errors, roots)
    level, noise = None, float(np.linalg.norm(roots * centred)) or math.inf
    if len(rows) > 1 and has_spread:
        mean = float(np.average(rows.errors, weights=roots**2))
        shares = roots**2 / (roots**2).sum()
        level = LevelShift(
            mean,
            abs(mean) * float(np.linalg.norm(roots)) / noise if noise < math.inf else 1.0,
            _p_value(predictor, rows, mean, shares, leverage_corrected(centred, shares, "hc2"), len(rows) - 1),
        )
    elif len(rows) > 1:
        level = _level_of_events(backtest)
    found = (
        _slope(predictor, rows, term, column, roots) for term, column in zip(terms, rows.regressors.T, strict=True)
    )
    slope, tested = None, list(filter(None, found))
    if tested:
        moved = [slope for slope in tested if slope.p_value * len(tested) < alpha]
        best = min(moved or tested, key=lambda slope: ((roots * slope.left) ** 2).sum() if moved else slope.p_value)
        size = float(np.linalg.norm(roots * (centred - best.left))) / noise
        slope = SlopeShift(best.term, best.change, size, min(1.0, best.p_value * len(tested)))
        centred = best.left if moved else centred
    if not (has_spread and (tails := predictor.tails).n):
        return Drift(level, slope, None, None)
    return Drift(level, slope, _spread(tails, rows, rows.errors), _spread(tails, rows, centred))


def _level_of_events(backtest: Backtest) -> LevelShift:
    """From all the rows, since a sample would hold few of a rare event.

    Where events fail to come the errors hardly vary, so the model's own variance is the least that is allowed.
    """
    predictor, rows, n, mean = backtest.predictor, backtest.sample, backtest.n, backtest.errors.mean
    own = max(backtest.errors.squares * n / (n - 1), predictor.dispersion * backtest.error_variances) / n
    old = float(np.nan_to_num(predictor.covariance.variances(np.atleast_2d(backtest.gradient_sum) / n)[0]))
    inflation, df = dependence(rows, rows.errors)
    variance = inflation * own / n + old * (1 if predictor.covariance.allows_dependence else inflation)
    if not own > 0:
        return LevelShift(mean, 0.0, 1.0)
    return LevelShift(
        mean, abs(mean) / math.sqrt(own), float(two_sided_t_p(mean / math.sqrt(variance), min(df, n - 1)))
    )


def _centred(values: Floats, roots: Floats) -> Floats:
    return np.asarray(values - np.average(values, weights=roots**2))


def _slope(predictor: Predictor, rows: ForecastErrors, term: str, column: Floats, roots: Floats) -> _Slope | None:
    """Of the errors on one column, with HC3 errors."""
    column = _centred(column, roots) if np.ptp(column) > 0 else np.zeros(len(rows))
    squares = (roots * column) ** 2
    # Satterthwaite's degrees of freedom are few where a handful of rows carry the slope.
    if not squares.any() or (df := min(squares.sum() ** 2 / (squares @ squares), len(rows) - 2)) < _LEAST_DF:
        return None
    shares = roots**2 * column / squares.sum()
    change = float(shares @ rows.errors)
    left = _centred(rows.errors, roots) - change * column
    leverages = roots**2 / (roots**2).sum() + squares / squares.sum()
    if leverages.max() > 0.99:
        return None
    return _Slope(
        term, change, _p_value(predictor, rows, change, shares, leverage_corrected(left, leverages), df), left
    )


def _p_value(
    predictor: Predictor, rows: ForecastErrors, estimate: float, shares: Floats, left: Floats, df: float
) -> float:
    """For the sum of the errors in these shares. The error of the old estimates is common to all the new rows."""
    scores, covariance = shares * left, predictor.covariance
    inflation, group_df = dependence(rows, scores)
    old = float(np.nan_to_num(covariance.variances(np.atleast_2d(shares @ rows.gradients))[0]))
    if not covariance.allows_dependence:
        # Errors that were taken as classical may be too small, in the way that the new rows show.
        classical = shares**2 @ rows.error_variances
        is_unequal = covariance.kind == "classical" and predictor.has_added_errors
        even = np.mean(left**2 / rows.error_variances) * classical if is_unequal else 0
        old *= inflation * (max(1.0, float(scores @ scores / even)) if even > 0 else 1)
    least = predictor.dispersion * (shares**2 @ rows.error_variances)
    variance = inflation * max(scores @ scores, 0 if predictor.has_added_errors else least) + old
    return float(two_sided_t_p(estimate / math.sqrt(variance), min(df, group_df))) if variance > 0 else 1.0


def dependence(rows: ForecastErrors, scores: Floats, *, in_time: bool = True) -> tuple[float, float]:
    """By how much dependence among the rows inflates the variance of the scores' sum, and the df left to tell."""
    scores = scores - scores.mean()
    if not (plain := scores @ scores) > 0:
        return 1.0, math.inf
    found = [(1.0, math.inf)]
    if in_time and (pairs := int(rows.follows.sum())) > 1:
        rho = (scores[1:] * scores[:-1])[rows.follows].sum() / plain
        rho = min(0.95, rho + (1 + 4 * rho) / pairs)  # its bias is downward
        found.append(((1 + rho) / (1 - rho), max(_LEAST_DF, len(rows) * (1 - rho) / (1 + abs(rho)))))
    for labels in rows.groups.T:
        sums = np.bincount(np.unique(labels, return_inverse=True)[1], scores)
        if len(sums) > 1:
            found.append((sums @ sums / plain * len(sums) / (len(sums) - 1), len(sums) - 1))
    return max(found)


def persistence(rows: ForecastErrors, scores: Floats) -> float:
    """Like `dependence`, for the weak but lasting correlation that calm and rough spells leave."""
    scores, lags = scores - scores.mean(), min(_VOLATILITY_LAGS, len(scores) // 6)
    if not (rows.follows.any() and scores.any()):
        return 1.0
    correlations = (scores[lag:] @ scores[:-lag] / (scores @ scores) + 1 / len(scores) for lag in range(1, lags + 1))
    return float(1 + 2 * sum(correlations))


def _spread(tails: Tails, rows: ForecastErrors, errors: Floats) -> SpreadShift:
    """Fisher's sum of how far out each error would rank among the fitted rows' studentized residuals."""
    standardised, shares = errors / rows.std_errors, tails.ranks / (tails.n + 1)
    lower = np.interp(standardised, tails.lower, shares, right=0.5)
    upper = np.interp(-standardised, -tails.upper, shares, right=0.5)
    # Beyond every fitted residual the tail is taken to fall as 1/z², the slowest that leaves a variance.
    beyond = np.maximum(1, np.abs(standardised) / max(1, -tails.lower[0], tails.upper[0]))
    scores = -np.log(2 * np.minimum(lower, upper) / beyond**2)
    # The fitted rows are a sample too.
    inflation = max(dependence(rows, scores)[0], persistence(rows, scores)) * (1 + len(rows) / tails.n)
    wider = chi_squared_p(2 * scores.sum() / inflation, 2 * len(rows) / inflation)
    ratio = math.sqrt(np.mean(standardised**2))
    # One wild fitted row inflates the fit's own variance, so the typical errors are compared too.
    typical = float(np.interp(0.25, shares, tails.upper - tails.lower)) / 2
    if wider < 0.5 and typical > 0:
        ratio = max(ratio, float(np.median(np.abs(standardised))) / typical)
    return SpreadShift(ratio, wider, 1 - wider)
