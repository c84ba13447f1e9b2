"""Each row's influence in closed form, equal to R's influence.measures. NaN is undefined."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, Floats, Ints, lengths, ratio, times
from regdiag.numerics.closed_forms import cooks_distance
from regdiag.numerics.distributions import t_critical, two_sided_t_p


class Limits(Struct, frozen=True):
    cook: float = 1.0
    alpha: float = 0.05


def cooks_distances(fit: RegressionFit, block: Block) -> Floats:
    """NaN for a row of leverage 1, and in an exact fit."""

    def distances() -> Floats:
        return cooks_distance(fit.residuals(block), fit.leverages(block), fit.k, fit.variance)

    return block.remember((fit, "cook"), distances)


def is_influential(fit: RegressionFit, block: Block, limits: Limits) -> Bools:
    """Tidy data can put a distance exactly at the limit, and then rounding must not decide."""
    return cooks_distances(fit, block) > limits.cook * fit.overdispersion * (1 + 1e-10)


def denoised(coefficients: Floats, fit: RegressionFit) -> Floats:
    """Zero where they are zero to rounding, and so have no sign to change."""
    return np.where(np.abs(coefficients) <= fit.rounding * lengths(fit.bread.T), 0.0, coefficients)


def shifts_without(fit: RegressionFit, block: Block) -> Floats:
    """How far each coefficient moves when each row is left out. For a nonlinear fit this is one Gauss-Newton step."""
    return times(fit.q(block), fit.bread.T) * -ratio(fit.residuals(block), 1 - fit.leverages(block))[:, None]


class RowFlags(Struct, frozen=True, eq=False):
    """Called with a block, it says which rows have each flag."""

    fit: RegressionFit
    limits: Limits
    by_position: Mapping[str, Ints]
    """Further flags, each with the rising positions of its rows."""

    def __call__(self, block: Block) -> dict[str, Bools]:
        fit = self.fit
        critical = t_critical(1 - self.limits.alpha / fit.n, fit.df_inference - 1)
        return {
            "influential": is_influential(fit, block, self.limits),
            "outlier": np.abs(fit.studentized(block)) > critical * np.sqrt(fit.overdispersion_without(block)),
            "fixes-coefficient": fit.leverages(block) == 1,
            **{name: is_among(block.positions, positions) for name, positions in self.by_position.items()},
        }


def is_among(positions: Ints, rising: Ints) -> Bools:
    """As `np.isin`, at a cost that hardly grows with `rising`."""
    return np.searchsorted(rising, positions, "right") > np.searchsorted(rising, positions, "left")


def measures(fit: RegressionFit, block: Block) -> dict[str, Floats]:
    """By JSON field."""
    leverages, studentized = fit.leverages(block), fit.studentized(block)
    with np.errstate(over="ignore", invalid="ignore"):
        return {
            "observed": fit.model.response(block),
            "fitted": fit.fitted(block),
            "residual": np.where((leverages == 1) | fit.is_exact, 0, fit.raw_residuals(block)),
            "standardized": fit.standardized(block),
            "studentized": studentized,
            "leverage": leverages,
            "cooks_distance": cooks_distances(fit, block),
            "dffits": studentized * np.sqrt(ratio(leverages, 1 - leverages)),
            "covratio": ratio(ratio(fit.variances_without(block), fit.variance) ** fit.k, 1 - leverages),
            "p_bonferroni": _bonferroni(studentized, fit),
        }


def dfbetas(fit: RegressionFit, block: Block) -> Floats:
    """A column for each coefficient: what each row adds to it, in standard errors of the fit without that row."""
    scales = np.outer(np.sqrt(fit.variances_without(block)), lengths(fit.bread.T))
    return ratio(-shifts_without(fit, block), scales)


def _bonferroni(studentized: Floats, fit: RegressionFit) -> Floats:
    """Nearly every row's is 1, and the t distribution is costly."""
    p_values = np.where(np.isnan(studentized), np.nan, 1.0)
    far = np.abs(studentized) > t_critical(1 - 1 / fit.n, fit.df_inference - 1)
    p_values[far] = np.minimum(1, fit.n * two_sided_t_p(studentized[far], fit.df_inference - 1))
    return p_values
