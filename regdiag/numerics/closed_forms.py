"""The formulas that the streaming, stacked and in-memory fits share. Arrays broadcast."""

import math
from typing import Any

import numpy as np

from regdiag.numerics.arrays import Floats, Ints, ratio


def cooks_distance(residuals: Floats, leverages: Floats, k: int, variance: Floats | float) -> Floats:
    """NaN at a leverage of 1, or without variance."""
    return ratio(residuals**2 * leverages, k * variance * (1 - leverages) ** 2)


def leverage_corrected(residuals: Floats, leverages: Floats, kind: str = "hc3") -> Floats:
    """The residuals whose squares hc2 or hc3 sums. Zero at a leverage of 1, where a row shows nothing of its error."""
    left = np.where(leverages < 1, 1 - leverages, np.inf)
    return np.asarray(residuals / (left if kind == "hc3" else np.sqrt(left)))


def check_loss(residuals: Floats, tau: float) -> Floats:
    """What the fit of quantile `tau` minimises, by row."""
    return np.asarray(residuals * (tau - (residuals < 0)))


def normal_log_likelihood(rss: Floats | float, n: Ints | int, log_weight_sum: Floats | float = 0.0) -> Floats:
    """At its maximum. NaN for an exact fit, where it has none."""
    return np.asarray((log_weight_sum - n * (np.log(np.where(rss > 0, rss, np.nan)) + np.log(2 * np.pi / n) + 1)) / 2)


@np.errstate(all="ignore")
def least_squares_summary(
    rss: Any, unexplained: Any, overall: tuple[Any, Any], n: Any, k: int, df: Any, log_weight_sum: Any, *, centred: bool
) -> dict[str, Any]:
    """The JSON's `summary`. `unexplained` is a share of the response's variation, and `overall` is F with its p."""
    likelihood, df = normal_log_likelihood(rss, n, log_weight_sum), np.where(df > 0, df, np.nan)
    return {
        "r_squared": 1 - unexplained,
        "adj_r_squared": 1 - unexplained * (n - centred) / df,
        "sigma": np.sqrt(rss / df),
        "rss": rss,
        "f_statistic": overall[0],
        "f_p_value": overall[1],
        "log_likelihood": likelihood,
        "aic": -2 * likelihood + 2 * k,
        "bic": -2 * likelihood + k * np.log(n),
    }


def default_lags(n: int) -> int:
    """Newey and West's (1994) rule, within what `n` periods allow."""
    return min(n - 1, int(4 * (n / 100) ** (2 / 9) + 1e-12))


def bartlett_windows(lags: int, scores: Floats) -> Floats:
    """The part of Newey and West's meat from the windows that lie wholly in these rows, on the last axis but one.

    Bartlett's weights are the overlaps of moving sums, so the cost does not grow with the lags.
    """
    running = np.cumsum(scores, axis=-2)
    sums = running[..., lags:, :].copy(order="K")
    sums[..., 1:, :] -= running[..., : scores.shape[-2] - lags - 1, :]
    return np.asarray(sums.mT @ sums / (lags + 1))


def newey_west_meat(lags: int, scores: Floats) -> Floats:
    """Of a whole series of scores, or of a stack of them, with no small-sample factor."""
    zeros = np.zeros_like(scores, shape=(*scores.shape[:-2], lags, scores.shape[-1]))
    return bartlett_windows(lags, np.concatenate([zeros, scores, zeros], axis=-2))


def cosine_count(n: int) -> int:
    """The degrees of freedom of ewc: ⌊0.4 n^(2/3)⌋, settled in whole numbers, as floats make it 9 for 125."""
    nearest = round(math.pow(n, 2 / 3) * 0.4)
    return nearest if 125 * nearest**3 <= 8 * n**2 else nearest - 1
