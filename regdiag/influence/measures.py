"""Each row's influence in closed form, equal to R's influence.measures. NaN is undefined."""

from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, Floats, lengths, ratio, times
from regdiag.numerics.distributions import t_critical, two_sided_t_p


@dataclass(frozen=True)
class Limits:
    cook: float = 1.0
    alpha: float = 0.05


def standardized(fit: RegressionFit, block: Block) -> Floats:
    return ratio(fit.residuals(block), np.sqrt(fit.variance * (1 - fit.leverages(block))))


def cooks_distances(fit: RegressionFit, block: Block) -> Floats:
    def distances() -> Floats:
        leverages = fit.leverages(block)
        return ratio(fit.residuals(block) ** 2 * leverages, fit.k * fit.variance * (1 - leverages) ** 2)

    return block.remember((fit, "cook"), distances)


def is_influential(fit: RegressionFit, block: Block, limits: Limits) -> Bools:
    """Tidy data can put a distance exactly at the limit, and then rounding must not decide."""
    return cooks_distances(fit, block) > limits.cook * (1 + 1e-10)


def denoised(coefficients: Floats, fit: RegressionFit) -> Floats:
    """Zero where they are zero to rounding, and so have no sign to change."""
    return np.where(np.abs(coefficients) <= fit.rounding * lengths(fit.bread.T), 0.0, coefficients)


def shifts_without(fit: RegressionFit, block: Block) -> Floats:
    """How far each coefficient moves when each row is left out. For a nonlinear fit this is one Gauss-Newton step."""
    return times(fit.q(block), fit.bread.T) * -ratio(fit.residuals(block), 1 - fit.leverages(block))[:, None]


def flags(fit: RegressionFit, block: Block, limits: Limits) -> dict[str, Bools]:
    return {
        "influential": is_influential(fit, block, limits),
        "outlier": np.abs(fit.studentized(block)) > t_critical(1 - limits.alpha / fit.n, fit.df_residual - 1),
        "fixes-coefficient": fit.leverages(block) == 1,
    }


def measures(fit: RegressionFit, block: Block) -> dict[str, Floats]:
    leverages, studentized = fit.leverages(block), fit.studentized(block)
    with np.errstate(over="ignore", invalid="ignore"):
        return {
            "observed": fit.model.response(block),
            "fitted": fit.fitted(block),
            "residual": np.where((leverages == 1) | fit.is_exact, 0, fit.raw_residuals(block)),
            "standardized": standardized(fit, block),
            "studentized": studentized,
            "leverage": leverages,
            "cooks_distance": cooks_distances(fit, block),
            "dffits": studentized * np.sqrt(ratio(leverages, 1 - leverages)),
            "covratio": ratio(ratio(fit.variances_without(block), fit.variance) ** fit.k, 1 - leverages),
            "p_bonferroni": _bonferroni(studentized, fit),
        }


def dfbetas(fit: RegressionFit, block: Block) -> Floats:
    scales = np.outer(np.sqrt(fit.variances_without(block)), lengths(fit.bread.T))
    return ratio(-shifts_without(fit, block), scales)


def _bonferroni(studentized: Floats, fit: RegressionFit) -> Floats:
    """Nearly every row's is 1, and the t distribution is costly."""
    p_values = np.where(np.isnan(studentized), np.nan, 1.0)
    far = np.abs(studentized) > t_critical(1 - 1 / fit.n, fit.df_residual - 1)
    p_values[far] = np.minimum(1, fit.n * two_sided_t_p(studentized[far], fit.df_residual - 1))
    return p_values
