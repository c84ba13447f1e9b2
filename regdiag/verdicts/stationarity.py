"""May the fit be spurious? It may where the series wander and the residuals do too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regdiag.numerics.ar1_likelihood import Ar1Likelihood
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import Ols
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Remedy, Stage, nothing_found
from regdiag.verdicts.model import CheckedModel
from regdiag.verdicts.rewriting import in_differences, is_calendar
from regdiag.verdicts.subsample import Subsample

_UNIT_ROOT = 4.2  # the restricted likelihood ratio that a random walk exceeds in about 2% of samples
_LEAST_RHO = 0.7
_PERSISTENT = 0.8


@dataclass(frozen=True)
class Wandering(Evidence):
    series: Sequence[str]
    is_cointegrated: bool


def check_stationarity(model: CheckedModel) -> Assessment:
    rows = model.rows
    if not (series := _wandering_series(model)):
        return nothing_found("stationarity")
    if not _residuals_wander(model):
        is_sure = rows.ar1.against(1) > _UNIT_ROOT and _likelihood(rows, _response(model)).rho > _PERSISTENT
        evidence = Wandering(series, is_cointegrated=True)
        return (
            Assessment("stationarity", "ok", evidence)
            if is_sure and series[1:] and not model.has_lagged_response
            else nothing_found("stationarity")
        )
    evidence = Wandering(series, is_cointegrated=False)
    return Assessment("stationarity", "violated", evidence, differencing(model, evidence, "stationarity"))


def wanders(model: CheckedModel) -> bool:
    return model.rows.is_series and _residuals_wander(model) and bool(_wandering_series(model))


def differencing(model: CheckedModel, evidence: Evidence, assumption: str) -> list[Cure]:
    trends = [each.text for each in model.effects if each.is_trend]
    formula = in_differences(model.spec.equation, model.design.codebook.levels, trends)
    if formula is None or not model.is_least_squares:
        return []
    stage = Stage.DIFFERENCES if assumption == "stationarity" else Stage.DEPENDENCE
    return [Cure(assumption, evidence, Remedy(formula, {"ar1": False}), stage, "differences")]


def _residuals_wander(model: CheckedModel) -> bool:
    """A short series cannot rule out a unit root, so it must also rule out independence."""
    likelihood = model.rows.ar1
    if model.has_lagged_response or likelihood.rho < _LEAST_RHO:  # the lag takes up any unit root
        return False
    return likelihood.against(1) < _UNIT_ROOT and chi_squared_p(likelihood.against(0), 1) < model.alpha


def _response(model: CheckedModel) -> Floats:
    return model.rows.fit.model.response(model.rows.block)


def _wandering_series(model: CheckedModel) -> list[str]:
    """The response and the regressors that wander with it; none unless both sides do, or one side has no series."""
    rows, spec = model.rows, model.spec
    regressors = {
        each.text: each.values[:, 0]
        for each in model.effects
        if each.is_continuous and not (each.is_trend or is_calendar(each.variable, spec))
    }

    def may_have_unit_root(values: Floats) -> bool:
        return _likelihood(rows, values).against(1) < 2 * _UNIT_ROOT

    if model.options.family or not may_have_unit_root(_response(model)):
        return []
    wandering = [name for name, values in regressors.items() if may_have_unit_root(values)]
    return [spec.equation.response.text, *wandering] if wandering or not regressors else []


def _likelihood(rows: Subsample, values: Floats) -> Ar1Likelihood:
    return Ar1Likelihood.of(Ols.of(side_by_side(np.ones(rows.n)), values - values.mean()), rows.starts)
