"""May the fit be spurious? It may where the series wander and the residuals do too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regdiag.design.layout import CodedTerm
from regdiag.numerics.ar1_likelihood import Ar1Likelihood
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.autoregression import Autoregression
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import Ols
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Stage, nothing_found
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.rewriting import in_differences, is_calendar
from regdiag.verdicts.subsample import Subsample

_UNIT_ROOT_LR = 4.2  # the restricted likelihood ratio that a random walk exceeds in about 2% of samples
_LEAST_RHO = 0.7
_PERSISTENT = 0.8


@dataclass(frozen=True)
class UnitRoot(Evidence):
    series: Sequence[str]
    is_cointegrated: bool


def check_stationarity(model: ModelUnderTest) -> Assessment:
    rows = model.subsample
    if not (series := _integrated_series(model)):
        return nothing_found("stationarity")
    if not _residuals_are_integrated(model):
        returns = rows.autoregression.long_run.likelihood_ratio(1) > _UNIT_ROOT_LR
        is_sure = returns and _likelihood(rows, _response(model)).rho > _PERSISTENT
        evidence = UnitRoot(series, is_cointegrated=True)
        return (
            Assessment("stationarity", "ok", evidence)
            if is_sure and series[1:] and not model.spec.equation.has_lagged_response
            else nothing_found("stationarity")
        )
    evidence = UnitRoot(series, is_cointegrated=False)
    return Assessment("stationarity", "violated", evidence, differencing(model, evidence, "stationarity"))


def has_unit_root(model: ModelUnderTest) -> bool:
    return model.subsample.is_series and _residuals_are_integrated(model) and bool(_integrated_series(model))


def differencing(model: ModelUnderTest, evidence: Evidence, assumption: str) -> list[Cure]:
    trends = [each.text for each in model.regressors if each.is_trend]
    seasons = _seasons(model.subsample)
    rewritten = in_differences(model.subsample.fit.model, [term.label for term in seasons], trends)
    if rewritten is None or not (model.is_least_squares or model.options.has("instrument")):
        return []
    remedy, renamed = rewritten
    stage = Stage.DIFFERENCES if assumption == "stationarity" else Stage.DEPENDENCE
    redefined = [name for term in seasons for name in term.names]
    return [Cure(assumption, evidence, remedy, stage, "differences", redefines=redefined, renames=renamed)]


def _seasons(rows: Subsample) -> list[CodedTerm]:
    """The categories whose levels follow one another in a cycle, and so span their own differences."""
    layout, follows = rows.fit.model.layout, ~rows.starts

    def is_cycle(indicators: Floats) -> bool:
        levels = indicators @ np.arange(1, indicators.shape[1] + 1)
        pairs = np.unique(np.column_stack([levels, np.roll(levels, 1)])[follows], axis=0)
        return len(pairs) == len(np.unique(pairs[:, 0]))

    matrix, terms = layout.matrix(rows.block), zip(layout.terms, layout.slices, strict=True)
    return [term for term, columns in terms if term.is_categorical and is_cycle(matrix[:, columns])]


def _residuals_are_integrated(model: ModelUnderTest) -> bool:
    """A short series cannot rule out a unit root, so it must also rule out independence."""
    likelihood = model.subsample.autoregression.long_run
    if model.spec.equation.has_lagged_response or likelihood.rho < _LEAST_RHO:  # the lag takes up any unit root
        return False
    return (
        likelihood.likelihood_ratio(1) < _UNIT_ROOT_LR
        and chi_squared_p(likelihood.likelihood_ratio(0), 1) < model.alpha_per_check
    )


def _response(model: ModelUnderTest) -> Floats:
    return model.subsample.fit.model.response(model.subsample.block)


def _integrated_series(model: ModelUnderTest) -> list[str]:
    """The response and the regressors that wander with it; none unless both sides do, or one side has no series."""
    rows, spec = model.subsample, model.spec
    regressors = {
        each.text: each.values[:, 0]
        for each in model.regressors
        if each.is_continuous and not (each.is_trend or is_calendar(each.variable, spec))
    }
    layout = rows.fit.model.layout
    for term, columns in zip(layout.terms, layout.slices, strict=True):
        if term.variables in spec.endogenous and not term.is_categorical:
            regressors[term.label] = layout.matrix(rows.block)[:, columns.start]

    def may_have_unit_root(values: Floats) -> bool:
        return _likelihood(rows, values).likelihood_ratio(1) < 2 * _UNIT_ROOT_LR

    if model.options.family or not may_have_unit_root(_response(model)):
        return []
    wandering = [name for name, values in regressors.items() if may_have_unit_root(values)]
    return [spec.equation.response.text, *wandering] if wandering or not regressors else []


def _likelihood(rows: Subsample, values: Floats) -> Ar1Likelihood:
    fit = Ols.of(side_by_side(np.ones(rows.n)), values - values.mean())
    return Autoregression.of(fit, rows.block.positions).long_run
