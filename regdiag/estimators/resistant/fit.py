"""The MM-estimate as a Fit, with the errors of Croux, Dhaene and Hoorelbeke (2003)."""

import math

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import Undefined
from regdiag.estimation.basis import Basis, Weighting, weighted
from regdiag.estimation.covariance import Covariance, CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.mm.bisquare import BREAKDOWN, psi_slope, rho, rho_target, root_weights
from regdiag.estimation.mm.problem import MMEstimate
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, times
from regdiag.records import replace

_SHRINKAGE = 1.207617  # E[w] / E[w·e²] for standard normal errors


class Derivatives(Struct, frozen=True, eq=False):
    """How the estimates, in the basis, answer a change in the sums that define them."""

    inverse_hessian: Floats
    through_scale: Floats
    """For each unit of the sum of ρ."""


class ResistantFit(RegressionFit, frozen=True, eq=False, kw_only=True):
    """The last step of reweighted least squares. Its `weighting` is the user's weights times the bisquare's."""

    mm: MMEstimate
    derivatives: Derivatives | None
    """None if the fit is exact, or its objective is flat."""

    @property
    def is_exact(self) -> bool:
        return not self.mm.scale

    @property
    def variance(self) -> float:
        return self.mm.scale**2

    @property
    def prior_weighting(self) -> Weighting:
        return self.mm.problem.weighting

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        """R² is Renaud and Victoria-Feser's (2010), as in lmrob. There is no likelihood, and no sum of squares."""
        unexplained = 0.0 if self.is_exact else _SHRINKAGE * self.rss
        whole = self.tss - self.rss + unexplained
        share = unexplained / whole if self.tss > self.rounding**2 else math.nan
        return (
            of_least_squares
            | dict.fromkeys(("rss", "log_likelihood", "aic", "bic"), math.nan)
            | {"r_squared": 1 - share, "adj_r_squared": 1 - share * (self.n - self.is_centred) / self.df_residual}
        )

    def kept_residuals(self, block: Block) -> Floats:
        return self.mm.residuals(block)[self.mm.root_weights(block) > 0]

    def variances_without(self, block: Block) -> Floats:
        """No row moves the scale much."""
        return np.full(len(block), self.variance or np.nan)

    def standardized(self, block: Block) -> Floats:
        """The residuals over the scale. The bisquare's weights would hide the very rows that are furthest off."""
        return self.mm.residuals(block) / (self.mm.scale or np.nan)

    def studentized(self, block: Block) -> Floats:
        return self.standardized(block)

    def scores(self, block: Block) -> Floats:
        """Each row's influence on the estimates, directly and through the scale."""
        assert self.derivatives
        direct = times(self.q(block) * self.residuals(block)[:, None], self.derivatives.inverse_hessian)
        return direct - np.outer(self._excess(block), self.derivatives.through_scale)

    def meat(self) -> Plan[Floats]:
        """The Gram product of the scores, without making them."""
        assert self.derivatives
        inverse, through_scale = self.derivatives.inverse_hessian, self.derivatives.through_scale
        multipliers = self.weighted_columns(self.residuals)
        direct, (crossed, excess) = yield from together(
            self.basis.gram(lambda block: multipliers(block) ** 2),
            together(
                self.basis.products(lambda block: (multipliers(block) * self._excess(block))[:, None]),
                total(lambda block: float((self._excess(block) ** 2).sum())),
            ),
        )
        half = np.outer(inverse @ crossed[:, 0] - excess * through_scale / 2, through_scale)
        return np.asarray(inverse @ direct @ inverse - half - half.T)

    def _excess(self, block: Block) -> Floats:
        return rho(_s_root_weights(self.mm, block)) - rho_target(self.n, self.k) / self.n


def derivatives_at(mm: MMEstimate, basis: Basis) -> Plan[Derivatives | None]:
    """`basis` is orthonormal under the final weights."""
    if not mm.scale:
        return None

    prior = mm.problem.weighting

    def slopes(block: Block) -> Floats:
        return weighted(psi_slope(mm.root_weights(block)), prior, block)

    def rho_slopes(block: Block) -> float:
        roots = _s_root_weights(mm, block)
        return float(6 * (roots * roots) @ (1 - roots))

    rho_slope, (pulls, hessian) = yield from together(
        total(rho_slopes),
        together(
            basis.products(lambda block: (slopes(block) * mm.residuals(block))[:, None]),
            basis.gram(lambda block: weighted(slopes(block), prior, block)),
        ),
    )
    values, vectors = np.linalg.eigh(hessian)
    if values[0] < 1e-8 or not rho_slope > 0:
        return None
    inverse = (vectors / values) @ vectors.T
    return Derivatives(inverse, inverse @ pulls[:, 0] / rho_slope)


def infer_resistant(fit: ResistantFit, choice: CovarianceChoice) -> Plan[Estimates]:
    """Every covariance is a sandwich. With independent rows it is the paper's Avar₁, which is reported as hc0."""
    if choice.declared.needs:
        raise Undefined(f"{choice.kind} errors are made for least squares")
    kind = "hc0" if choice.kind == "classical" else choice.kind
    if not fit.derivatives:
        why = "over half of the rows lie exactly on the fit" if fit.is_exact else "the resistant fit is not unique"
        unknown = np.full((fit.basis.rank, fit.basis.rank), np.nan)
        return Estimates(fit, Covariance(kind, unknown, fit.df_residual, fit.variance, undefined=why))
    if choice.allows_dependence or choice.strata:
        return (yield from infer(fit, choice))
    meat, through_scale = (yield from fit.meat()), fit.derivatives.through_scale
    # The paper takes the mean of ρ to be a half. With few rows that can leave a negative variance.
    mean = rho_target(fit.n, fit.k) / fit.n
    avar = meat - fit.n * (0.25 - mean**2) * np.outer(through_scale, through_scale)
    least, most = np.linalg.eigvalsh(avar)[[0, -1]]
    # A row of leverage 1 leaves a variance of zero, whose rounding must not decide.
    covariance = Covariance(kind, avar if least > -1e-10 * most else meat, fit.df_residual, fit.variance)
    if kind == "hc1":
        covariance = replace(covariance, matrix=covariance.matrix * fit.n / fit.df_residual)
    return Estimates(fit, covariance)


def _s_root_weights(mm: MMEstimate, block: Block) -> Floats:
    return root_weights(mm.problem.residuals(mm.s_coefficients, block) / (BREAKDOWN * mm.scale))
