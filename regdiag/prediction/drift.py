"""Evidence that a model's level, one of its slopes or its spread has moved on new rows.

Unlike Chow's and Kupiec's tests, none of it assumes normal errors, equal variances or independent rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import chi_squared_p, two_sided_t_p
from regdiag.prediction.forecast_errors import ForecastErrors
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.residuals import Tails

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


@dataclass(frozen=True)
class Drift:
    """Each part is None where the rows are too few, or the model has no such thing."""

    level: LevelShift | None
    slope: SlopeShift | None
    spread: SpreadShift | None
    spread_left: SpreadShift | None
    """Once the level and that slope are refitted."""


def measure_drift(predictor: Predictor, rows: ForecastErrors, names: Sequence[str], alpha: float) -> Drift:
    """Of the slopes that have moved at `alpha`, the one is named whose change explains most."""
    has_spread = not predictor.design.spec.model_text.family
    roots = 1 / np.sqrt(rows.error_variances) if has_spread else np.ones(len(rows))
    centred = _centred(rows.errors, roots)
    level, noise = None, float(np.linalg.norm(roots * centred)) or math.inf
    if len(rows) > 1:
        mean = float(np.average(rows.errors, weights=roots**2))
        shares = roots**2 / (roots**2).sum()
        level = LevelShift(
            mean,
            abs(mean) * float(np.linalg.norm(roots)) / noise if noise < math.inf else 1.0,
            _p_value(predictor, rows, mean, shares, centred / np.sqrt(1 - shares), len(rows) - 1),
        )
    slopes = [
        (name, _slope(predictor, rows, column, roots)) for name, column in zip(names, rows.regressors.T, strict=True)
    ]
    tested = [(name, *found) for name, found in slopes if found]
    slope = None
    if tested:
        moved = [each for each in tested if each[2] * len(tested) < alpha]
        best = (
            min(moved, key=lambda each: ((roots * each[3]) ** 2).sum())
            if moved
            else min(tested, key=lambda each: each[2])
        )
        slope = SlopeShift(
            best[0],
            best[1],
            float(np.linalg.norm(roots * (centred - best[3]))) / noise,
            min(1.0, best[2] * len(tested)),
        )
        centred = best[3] if moved else centred
    tails = predictor.residuals.tails
    if not (has_spread and tails.n):
        return Drift(level, slope, None, None)
    return Drift(level, slope, _spread(tails, rows, rows.errors), _spread(tails, rows, centred))


def _centred(values: Floats, roots: Floats) -> Floats:
    return np.asarray(values - np.average(values, weights=roots**2))


def _slope(
    predictor: Predictor, rows: ForecastErrors, column: Floats, roots: Floats
) -> tuple[float, float, Floats] | None:
    """The slope of the errors on one column, its p-value from HC3 errors, and what it leaves of the errors."""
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
    return change, _p_value(predictor, rows, change, shares, left / (1 - leverages), df), left


def _p_value(
    predictor: Predictor, rows: ForecastErrors, estimate: float, shares: Floats, left: Floats, df: float
) -> float:
    """For the sum of the errors in these shares. The error of the old estimates is common to all the new rows."""
    scores, covariance = shares * left, predictor.covariance
    inflation, group_df = _dependence(rows, scores)
    old = float(np.nan_to_num(covariance.variances(np.atleast_2d(shares @ rows.gradients))[0]))
    if not covariance.allows_dependence:
        # Errors that were taken as classical may be too small, in the way that the new rows show.
        classical = shares**2 @ rows.error_variances
        is_unequal = covariance.kind == "classical" and not predictor.design.spec.model_text.family
        even = np.mean(left**2 / rows.error_variances) * classical if is_unequal else 0
        old *= inflation * (max(1.0, float(scores @ scores / even)) if even > 0 else 1)
    variance = inflation * (scores @ scores) + old
    return float(two_sided_t_p(estimate / math.sqrt(variance), min(df, group_df))) if variance > 0 else 1.0


def _dependence(rows: ForecastErrors, scores: Floats) -> tuple[float, float]:
    """By how much dependence among the rows inflates the variance of the scores' sum, and the df left to tell."""
    scores = scores - scores.mean()
    if not (plain := scores @ scores) > 0:
        return 1.0, math.inf
    found = [(1.0, math.inf)]
    if (pairs := int(rows.follows.sum())) > 1:
        rho = (scores[1:] * scores[:-1])[rows.follows].sum() / plain
        rho = min(0.95, rho + (1 + 4 * rho) / pairs)  # its bias is downward
        found.append(((1 + rho) / (1 - rho), max(_LEAST_DF, len(rows) * (1 - rho) / (1 + abs(rho)))))
    for labels in rows.groups.T:
        sums = np.bincount(np.unique(labels, return_inverse=True)[1], scores)
        if len(sums) > 1:
            found.append((sums @ sums / plain * len(sums) / (len(sums) - 1), len(sums) - 1))
    return max(found)


def _persistence(rows: ForecastErrors, scores: Floats) -> float:
    """Like `_dependence`, for the weak but lasting correlation that calm and rough spells leave."""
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
    inflation = max(_dependence(rows, scores)[0], _persistence(rows, scores)) * (1 + len(rows) / tails.n)
    wider = chi_squared_p(2 * scores.sum() / inflation, 2 * len(rows) / inflation)
    ratio = math.sqrt(np.mean(standardised**2))
    # One wild fitted row inflates the fit's own variance, so the typical errors are compared too.
    typical = float(np.interp(0.25, shares, tails.upper - tails.lower)) / 2
    if wider < 0.5 and typical > 0:
        ratio = max(ratio, float(np.median(np.abs(standardised))) / typical)
    return SpreadShift(ratio, wider, 1 - wider)
