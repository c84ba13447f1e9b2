"""How well the outside instruments predict each endogenous column."""

import math
from dataclasses import dataclass, replace

import numpy as np

from regdiag.engine.plans import Plan, all_of
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice, Wald
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.instruments.two_stage import TwoStageFit
from regdiag.numerics.arrays import Floats

WEAK = 10
"""Staiger and Stock's (1997) rule of thumb for the first-stage F."""


@dataclass(frozen=True)
class FirstStage:
    term: str
    f_statistic: float
    """NaN where the covariance does not define it."""
    partial_r_squared: float
    conditional_f: float
    """Given the other endogenous columns. With only one, it is the plain F."""


def outside_part(stages: TwoStageFit, fit: RegressionFit) -> tuple[Floats, Floats]:
    """For a regression on all the instruments: orthonormal contrasts of its basis, and their values.

    They span what the outside instruments add, and mean the same in every such regression.
    """
    first = stages.first_stages[0]
    rows = np.flatnonzero(first.basis.kept)[-stages.outside_rank :]
    scales = np.linalg.qr(first.bread[rows].T).R.T
    return np.linalg.solve(scales, fit.bread[rows]), np.linalg.solve(scales, fit.mean.coefficients[rows])


def outside_wald(stages: TwoStageFit, estimates: Estimates) -> Wald:
    """That the outside instruments do not belong in a regression on all the instruments."""
    return estimates.covariance.wald(*outside_part(stages, estimates.fit))


def relevance(stages: TwoStageFit) -> Floats:
    """A column for each endogenous one: what the outside instruments predict of it, in their coordinates."""
    return np.column_stack([outside_part(stages, stage)[1] for stage in stages.first_stages])


def conditional_wald(stages: TwoStageFit, index: int, choice: CovarianceChoice) -> Plan[Wald]:
    """Sanderson and Windmeijer's (2016) F for one endogenous column, freed of the others by two-stage least squares."""
    predicted = relevance(stages)
    others, fit = np.delete(predicted, index, axis=1), stages.first_stages[index]
    if others.size:
        sizes = np.linalg.norm(others, axis=0)
        combination = np.insert(-np.linalg.lstsq(others / sizes, predicted[:, index])[0] / sizes, index, 1)
        fit = yield from stages.on_instruments(lambda block: stages.endogenous(block) @ combination)
    wald = outside_wald(stages, (yield from infer(fit, choice)))
    return replace(wald, restrictions=wald.restrictions - others.shape[1])


def first_stages(stages: TwoStageFit, choice: CovarianceChoice) -> Plan[list[FirstStage]]:
    """Each F is under the chosen covariance, and leaves out the exogenous regressors."""

    def summary(index: int) -> Plan[FirstStage]:
        fit = stages.first_stages[index]
        explained = float((outside_part(stages, fit)[1] ** 2).sum())
        plain = conditional = math.nan
        try:
            plain = conditional = outside_wald(stages, (yield from infer(fit, choice))).f
            if len(stages.columns) > 1:
                conditional = math.nan
                conditional = (yield from conditional_wald(stages, index, choice)).f
        except Undefined:
            pass
        return FirstStage(stages.names[index], plain, explained / (explained + fit.rss), conditional)

    return all_of([summary(index) for index in range(len(stages.columns))])
