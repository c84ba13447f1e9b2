"""The fit of a random intercept: least squares on rows that have lost a share of their level's mean."""

import math
from functools import cached_property

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.groups import code_sums
from regdiag.engine.plans import Plan
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import Covariance, Wald
from regdiag.estimation.random_levels import RandomLevels
from regdiag.estimation.regression import RegressionFit, leverages_of
from regdiag.estimators.random_intercept.reml import Derivatives
from regdiag.numerics.arrays import Floats, as_matrix
from regdiag.records import replace


class RandomFit(RegressionFit, frozen=True, eq=False, kw_only=True, dict=True):
    """Its q, residuals and leverages are those of the quasi-demeaned rows. Its mean has no level's effect, and its
    fitted values and raw residuals do, as lme4's."""

    levels: RandomLevels
    derivatives: Derivatives
    r_squared: float
    """Of the regressors alone."""

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        """Restricted likelihoods do not compare between formulas, so none is given."""
        kept = {key: of_least_squares[key] for key in ("sigma", "f_statistic", "f_p_value")}
        return kept | {"r_squared": self.r_squared, "adj_r_squared": math.nan}

    def fitted(self, block: Block) -> Floats:
        return self.linear_predictor(block) + self.levels.shifts(block)

    def raw_residuals(self, block: Block) -> Floats:
        return super().raw_residuals(block) - self.levels.shifts(block)

    def kept_residuals(self, block: Block) -> Floats:
        return self.weighted(self.raw_residuals(block), block)

    def residuals(self, block: Block) -> Floats:
        marginal = super().raw_residuals
        return block.remember((self, "residuals"), lambda: self._less(marginal(block), self.levels.residuals, block))

    def q(self, block: Block) -> Floats:
        return block.remember((self, "q"), lambda: self._less(self.basis.coordinates(block), self.levels.means, block))

    def leverages(self, block: Block) -> Floats:
        return block.remember((self, "leverages"), lambda: leverages_of(self.q(block), self.basis.noise))

    def demeaned_shares(self, block: Block) -> Floats:
        return self._shares[self.levels.codes(block)]

    def like_regressors(self, columns: Values) -> Plan[Values]:
        def roots(block: Block) -> Floats:
            return self.weighted(np.ones((len(block), 1)), block)

        totals = self.levels.totals
        sums = yield from code_sums(
            self.levels.codes, lambda block: as_matrix(columns(block)) * roots(block), len(totals)
        )
        means = sums / totals[:, None]
        return lambda block: self._less(as_matrix(columns(block)) / roots(block), means, block)

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(1 - 1 / np.sqrt(1 + self.levels.ratio * self.levels.totals))

    def _less(self, values: Floats, means: Floats, block: Block) -> Floats:
        taken = (means.take(self.levels.codes(block), axis=0).T * self.demeaned_shares(block)).T
        return self.weighted(values - taken, block)


class ModelCovariance(Covariance, frozen=True, kw_only=True):
    """With Satterthwaite's degrees of freedom, since what varies only between levels rests on the levels alone."""

    derivatives: Derivatives

    @property
    def has_own_dfs(self) -> bool:
        return True

    def dfs(self, contrasts: Floats) -> Floats:
        through, covariance = self.derivatives
        with np.errstate(invalid="ignore"):
            slopes = ((contrasts @ through) * contrasts).sum(axis=1) / (contrasts**2).sum(axis=1)
        variances = covariance[0, 0] + 2 * slopes * covariance[0, 1] + slopes**2 * covariance[1, 1]
        return np.asarray(np.clip(2 / variances, 1, self.df))

    def wald(self, contrasts: Floats, values: Floats) -> Wald:
        """Fai and Cornelius's (1996) F, along directions that do not depend on how the contrasts are written."""
        plain, directions = super().wald(contrasts, values), np.linalg.qr(contrasts.T)[0]
        turn = np.linalg.eigh(directions.T @ self.derivatives.through_ratio @ directions)[1]
        dfs = self.dfs((directions @ turn).T)
        return replace(plain, df=float(2 + 1 / np.mean(1 / (dfs - 2)) if dfs.min() > 2 else dfs.min()))
