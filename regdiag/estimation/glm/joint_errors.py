"""The errors of a fit whose family has a parameter that is estimated with the coefficients, and moves them."""

import math

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.covariance import Covariance, CovarianceChoice, estimate_covariance, without_negative_variances
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.estimation.glm.nuisance import NuisanceFamily, quadratic
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, side_by_side, times
from regdiag.records import replace


class JointEstimates(Estimates, frozen=True, eq=False, kw_only=True):
    joint: Covariance
    """In the basis, and last the parameter's log."""

    def joint_inference(self, values: Floats, contrasts: Floats, own: Floats, level: float) -> dict[str, Floats]:
        """For functions that also have the slopes `own` in the parameter's log."""
        return Estimates(self.fit, self.joint).inference(values, side_by_side(contrasts, own), level)


class _JointScores(AuxiliaryFit, frozen=True, eq=False):
    """They have no common factor, so they stand for the columns, and the residuals are 1."""

    fit: RegressionFit
    likelihood: Likelihood
    whitener: Floats
    """Makes the observed information the identity."""
    n: int
    df_residual: int
    variance: float = 1.0

    @property
    def df_inference(self) -> float:
        return math.inf

    @property
    def coefficients(self) -> Floats:
        return np.zeros(len(self.whitener))

    def q(self, block: Block) -> Floats:
        likelihood, family = self.likelihood, self.likelihood.family
        assert isinstance(family, NuisanceFamily)
        own = family.nuisance_derivatives(likelihood.response(block), self.fit.linear_predictor(block))[0]
        return times(side_by_side(self.fit.scores(block), likelihood.weighted(own, block)), self.whitener)

    def residuals(self, block: Block) -> Floats:
        return np.ones(len(block))

    def leverages(self, block: Block) -> Floats:
        return self.fit.leverages(block)


def infer_jointly(fit: RegressionFit, likelihood: Likelihood, choice: CovarianceChoice) -> Plan[Estimates]:
    """The bread is the observed information, as in R's survreg."""
    information = (yield from quadratic(likelihood, fit.solution.line, fit.basis)).information
    whitener = np.linalg.inv(np.linalg.cholesky(information)).T
    white = yield from estimate_covariance(choice, _JointScores(fit, likelihood, whitener, fit.n, fit.df_residual))
    joint = replace(white.mapped(whitener, fit.df_residual), df=white.df)
    own = replace(white.mapped(whitener[:-1], fit.df_residual), df=white.df)
    return JointEstimates(fit, without_negative_variances(own, fit.bread), joint=joint)
