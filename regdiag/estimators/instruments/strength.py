"""How well the outside instruments predict each endogenous column."""

import math

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.columns import gram
from regdiag.engine.plans import Plan, all_of, together
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice, Wald
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.instruments.two_stage import TwoStageFit
from regdiag.formatting import number
from regdiag.numerics.arrays import Floats, lengths, ratio, side_by_side
from regdiag.numerics.weak_instruments import effective_f, weakness
from regdiag.records import replace


class Strength(Struct, frozen=True):
    """Of the instruments for one endogenous column, given the others, under a robust covariance."""

    term: str
    f: float
    """The effective F."""
    is_conditional: bool
    limit: float
    """The least F at which the bias is surely small."""
    coverage: float
    """What the usual 95% interval would cover, at this F and with errors as correlated as they seem."""
    is_weak: bool

    @property
    def evidence(self) -> str:
        """A clause."""
        statistic = f"the robust {'conditional' if self.is_conditional else 'effective'} F is {number(self.f)}"
        if self.is_weak and self.f >= self.limit:
            return f"{statistic}, at which a 95% interval covers about {self.coverage:.0%}"
        return f"{statistic}, limit {number(self.limit)}"


class FirstStage(Struct, frozen=True):
    term: str
    f_statistic: float
    """NaN where the covariance does not define it."""
    partial_r_squared: float
    conditional_f: float
    """Given the other endogenous columns. With only one, it is the plain F."""
    effective_f: float
    """NaN with several endogenous columns."""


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
    """Sanderson and Windmeijer's (2016) F."""
    wald = outside_wald(stages, (yield from infer((yield from _freed_of_others(stages, index)), choice)))
    return replace(wald, restrictions=wald.restrictions - len(stages.columns) + 1)


def strengths(stages: TwoStageFit, choice: CovarianceChoice) -> Plan[list[Strength]]:
    """Undefined if the covariance is."""
    robust = choice if choice.is_robust else CovarianceChoice("hc1")
    structural, outside = stages.fit, outside_part(stages, stages.first_stages[0])[0]
    share = 1 - (len(stages.columns) - 1) / stages.outside_rank  # the other columns use up an instrument each

    def strength(index: int) -> Plan[Strength]:
        fit = yield from _freed_of_others(stages, index)

        def errors(block: Block) -> Floats:
            """Of both stages. A row counts for as much as its instruments do."""
            reach = lengths(outside @ fit.q(block).T)
            return side_by_side(structural.residuals(block) * reach, fit.residuals(block) * reach)

        estimates, products = yield from together(infer(fit, robust), gram(errors))
        f, instruments = _effective_f(stages, estimates)
        endogeneity = np.nan_to_num(ratio(products[0, 1], np.sqrt(np.diag(products)).prod()))
        found = weakness(f / share, max(1.0, instruments * share), float(endogeneity))
        return Strength(stages.names[index], f / share, len(stages.columns) > 1, *found)

    return all_of([strength(index) for index in range(len(stages.columns))])


def _effective_f(stages: TwoStageFit, estimates: Estimates) -> tuple[float, float]:
    contrasts, values = outside_part(stages, estimates.fit)
    covariance = contrasts @ estimates.covariance.matrix @ contrasts.T
    if not np.trace(covariance) > 1e-13 * estimates.covariance.variance:
        raise Undefined(estimates.covariance.undefined or "the first stage's coefficients have no errors")
    return effective_f(values, covariance)


def _freed_of_others(stages: TwoStageFit, index: int) -> Plan[RegressionFit]:
    """The first stage of one endogenous column, less what two-stage least squares explains of it by the others."""
    predicted = relevance(stages)
    others, fit = np.delete(predicted, index, axis=1), stages.first_stages[index]
    if others.size:
        sizes = np.linalg.norm(others, axis=0)
        combination = np.insert(-np.linalg.lstsq(others / sizes, predicted[:, index])[0] / sizes, index, 1)
        fit = yield from stages.on_instruments(lambda block: stages.endogenous(block) @ combination)
    return fit


def first_stages(stages: TwoStageFit, choice: CovarianceChoice) -> Plan[list[FirstStage]]:
    """Each F is under the chosen covariance, and leaves out the exogenous regressors."""

    def summary(index: int) -> Plan[FirstStage]:
        fit = stages.first_stages[index]
        explained = float((outside_part(stages, fit)[1] ** 2).sum())
        plain = conditional = effective = math.nan
        try:
            estimates = yield from infer(fit, choice)
            if len(stages.columns) == 1:
                effective = _effective_f(stages, estimates)[0]
            plain = conditional = outside_wald(stages, estimates).f
            if len(stages.columns) > 1:
                conditional = math.nan
                conditional = (yield from conditional_wald(stages, index, choice)).f
        except Undefined:
            pass
        return FirstStage(stages.names[index], plain, explained / (explained + fit.rss), conditional, effective)

    return all_of([summary(index) for index in range(len(stages.columns))])
