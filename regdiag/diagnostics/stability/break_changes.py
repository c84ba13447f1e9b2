"""What a break at one date does to the coefficients, under the chosen covariance."""

from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns
from regdiag.diagnostics.stability.segments import negligible_share, segment_estimates, sums_before
from regdiag.engine.plans import Plan
from regdiag.estimation.absorb.written_out import first_listed
from regdiag.estimation.covariance import Covariance, CovarianceChoice, Wald, estimate_covariance
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, ratio, times

LEVEL = "level at the means"


@dataclass(frozen=True)
class CoefficientChange:
    """NaN where one side does not determine the coefficient."""

    term: str
    before: float
    after: float
    statistic: float
    """The t of after − before."""


def changes_at(
    fit: RegressionFit, choice: CovarianceChoice, rows_before: int, before: Floats, whole: Floats
) -> Plan[tuple[Wald, list[CoefficientChange]]]:
    """Chow's test, and each coefficient's part in it. `before` and `whole` are Gram products of `with_residuals`."""
    shares, directions = np.linalg.eigh(before[:-1, :-1])
    can_change = shares * (1 - shares) > negligible_share(fit)
    shares, directions = shares[can_change], directions[:, can_change]
    directions /= np.sqrt(shares * (1 - shares))

    def shifts(block: Block) -> Floats:
        """Orthonormal, and orthogonal to the regressors."""
        return np.asarray(times(fit.q(block), directions) * ((block.positions < rows_before)[:, None] - shares))

    effects = sums_before(before, whole) @ directions * np.sqrt(fit.rss / fit.n)
    if choice.is_robust:
        augmented = yield from add_columns(fit, shifts, "their values after the break")
        covariance = yield from estimate_covariance(choice, augmented)
        effects, to_basis = augmented.coefficients, directions @ augmented.span.whitener
    else:
        df = fit.df_residual - len(effects)
        variance = float(fit.rss * (1 - whole[-1, :-1] @ whole[-1, :-1] / fit.n) - effects @ effects) / df
        covariance, to_basis = Covariance(choice.kind, np.eye(len(effects)) * variance, df, variance), directions
    names, contrasts, overall = reported_combinations(fit)
    earlier, later = (segment_estimates(fit, gram, contrasts, overall) for gram in (before, whole - before))
    statistics = ratio(later - earlier, np.sqrt(covariance.variances(contrasts @ to_basis)))
    changes = list(map(CoefficientChange, names, earlier.tolist(), later.tolist(), statistics.tolist()))
    return covariance.wald(np.eye(len(effects)), effects), changes


def reported_combinations(fit: RegressionFit) -> tuple[list[str], Floats, Floats]:
    """The names, contrasts and estimates of the coefficients and, last, of the fitted value at the regressors' means.

    That shows a shift in the level, which the intercept does only for regressors that lie near zero.
    """
    listed = slice(first_listed(fit.model.layout), None)
    names, contrasts, estimates = list(fit.names[listed]), fit.bread[listed], fit.coefficients[listed]
    if not (fit.is_linear and fit.model.layout.intercept and len(fit.names) > 1):
        return names, contrasts, estimates
    means = fit.spread.mean
    return (
        [*names, LEVEL],
        np.vstack([contrasts, means @ fit.bread]),
        np.append(estimates, means @ fit.mean.coefficients),
    )
