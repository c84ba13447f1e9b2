"""Signs of trouble that a fit can see in the pass for its errors. Only those far beyond chance are reported."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import INTERCEPT
from regdiag.engine.plans import Plan, known, scan, together, total
from regdiag.engine.windows import windows
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation
from regdiag.numerics.arrays import Floats
from regdiag.numerics.closed_forms import cooks_distance
from regdiag.numerics.distributions import t_critical
from regdiag.traits import Trait

_STRONG = 0.3  # at this autocorrelation, errors that assume none can be a quarter too small
_CHANCE = 0.001
_ROBUST_Z = 2.6  # lower than _CHANCE asks, since this z cannot pass √n
LARGE_COOK = 1.0
_FAR_ABOVE = 1.5


class DominantRow(Struct, frozen=True):
    row: int
    cooks_distance: float


class Symptoms(Struct, frozen=True):
    autocorrelation: float | None = None
    dominant_row: DominantRow | None = None
    is_linear_probability: bool = False


def find_symptoms(estimation: Estimation, design: Design) -> Plan[Symptoms]:
    """One pass."""
    fit, spec = estimation.fit, design.spec
    if estimation.has(Trait.REJECTS_ROWS):
        return Symptoms()
    is_series = spec.time and not spec.unit
    autocorrelation = _autocorrelation(fit) if is_series else known(None)
    is_straight = fit.is_linear and not estimation.has(Trait.LINK)
    is_binary = _has_binary_response(fit) if is_straight else known(False)
    return Symptoms(*(yield from together(autocorrelation, _dominant_row(fit), is_binary)))


def _has_binary_response(fit: RegressionFit) -> Plan[bool]:
    def counts(block: Block) -> Floats:
        y = fit.model.response(block)
        return np.array([np.count_nonzero(y == 0), np.count_nonzero(y == 1)] if y[0] in (0, 1) else [0, 0])

    zeros, ones = yield from total(counts)
    return bool(zeros and ones and zeros + ones == fit.n)


def _autocorrelation(fit: RegressionFit) -> Plan[float | None]:
    """The residuals' correlation with their lag, if it is both strong and sure under unequal variance."""
    if fit.is_exact or fit.df_residual < 10:
        return None
    scale = np.sqrt(fit.rss / fit.n)

    def sums(residuals: Floats) -> Floats:
        products = residuals[1:] * residuals[:-1]
        return np.array([products.sum(), products @ products])

    products, squares = yield from windows(lambda block: fit.residuals(block) / scale, 1, sums)
    return float(products / fit.n) if is_autocorrelated(products, squares, fit.n, fit.k) else None


def is_autocorrelated(products: Any, squares: Any, n: Any, k: int) -> Any:
    """Given the sum of the products of neighbouring standardized residuals, and of their squares. Arrays serve too."""
    size, df = np.abs(products / n), n - k
    # Each coefficient can pull the correlation down by about 1/n.
    is_sure = (size - np.where(products < 0, k / df, 0)) * np.sqrt(df) > t_critical(1 - _CHANCE, np.inf)
    return (df >= 10) & (size >= _STRONG) & is_sure & (np.abs(products) > _ROBUST_Z * np.sqrt(squares))


def least_outlying(n: int, df: int) -> float:
    """The squared standardized residual above which a row is an outlier. Infinite where the rows are too few."""
    if df < 3:
        return np.inf
    return df / (1 + (df - 1) / t_critical(1 - 5 * _CHANCE / n, df - 1) ** 2)


def _dominant_row(fit: RegressionFit) -> Plan[DominantRow | None]:
    """The row of largest Cook's distance above 1, among outliers. Leverage alone gives such distances by chance."""
    if fit.is_exact or fit.df_residual < 3:
        return None
    variance, least = fit.rss / fit.df_residual, least_outlying(fit.n, fit.df_residual)

    def worst(block: Block) -> tuple[float, int]:
        leverages = fit.leverages(block)
        far = np.flatnonzero(fit.residuals(block) ** 2 > least * variance * (1 - leverages))
        if not len(far := far[leverages[far] < 1]):
            return 0.0, 0
        distances = cooks_distance(fit.residuals(block)[far], leverages[far], fit.k, variance)
        return float(distances.max()), int(block.frame.rows[far[distances.argmax()]])

    distance, row = yield from scan(worst, max)
    return DominantRow(row, distance) if distance > LARGE_COOK else None


def understated_errors(names: Sequence[str], ratios: Floats, clusters: int) -> dict[str, float]:
    """Given each cr3 error over its cr1 error, the slopes for which that is far above 1, largest first."""
    first = int(names[0] == INTERCEPT)
    limit = _FAR_ABOVE + 4 / clusters  # among very few clusters, some stand out by chance
    return {names[j]: float(ratios[j]) for j in np.argsort(-ratios).tolist() if j >= first and ratios[j] > limit}
