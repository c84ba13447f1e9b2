"""The choice among the covariances, and those that take the rows to be independent."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.columns import gram
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance.choice import CovarianceChoice, plan_at
from regdiag.estimation.covariance.matrix import Covariance
from regdiag.estimation.fit import ProjectionFit
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats
from regdiag.numerics.closed_forms import leverage_corrected
from regdiag.records import replace


def estimate_covariance(choice: CovarianceChoice, fit: ProjectionFit) -> Plan[Covariance]:
    """Of the sum of the scores."""
    classical = Covariance(choice.kind, np.eye(fit.bread.shape[1]) * fit.variance, fit.df_inference, fit.variance)
    if not fit.variance > 0:
        return classical.undefined_because("the model fits exactly, so its residuals are rounding noise")
    if not choice.declared.plan:
        return classical
    if fit.df_residual <= 0:
        return classical.undefined_because("the model has as many coefficients as rows")
    covariance: Covariance = yield from plan_at(choice.declared.plan)(classical, fit, choice)
    return covariance


def white(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    meat = yield from _meat(fit, fit.residuals)
    return replace(classical, matrix=meat * (fit.n / fit.df_residual if choice.kind == "hc1" else 1))


def _meat(fit: ProjectionFit, multipliers: Values) -> Plan[Floats]:
    """The Gram product of the rows of q, each times its multiplier."""
    if isinstance(fit, RegressionFit) and (by_level := fit.basis.by_level):
        return by_level.gram(lambda block: fit.weighted(multipliers(block), block))
    return gram(lambda block: fit.q(block) * multipliers(block)[:, None])


def corrected_for_leverage(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    def inflated(block: Block) -> Floats:
        return leverage_corrected(fit.residuals(block), fit.leverages(block), choice.kind)

    def is_fitted_alone(block: Block) -> Floats:
        return np.where(fit.leverages(block) == 1, 1.0, 0.0)

    matrix, alone = yield from together(_meat(fit, inflated), total(lambda block: is_fitted_alone(block).sum()))
    return replace(classical, matrix=matrix, unit_leverage=(yield from _meat(fit, is_fitted_alone)) if alone else None)
