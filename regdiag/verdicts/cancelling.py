"""Errors that take back part of the one before, as differences do. A lag of the response holds that one."""

from functools import partial

import numpy as np

from regdiag.formatting import listing, p_clause
from regdiag.language.kinds import unwrapped
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, lengths, ratio, side_by_side
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.ols import group_totals
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Finding
from regdiag.verdicts.feedback import AUTOCORRELATED, Feedback, Panel
from regdiag.verdicts.unused import Label, units_and_periods
from regdiag.verdicts.variables import is_call

_FEW_PERIODS = 10
_RELATED = 0.1  # the correlation with the lag's estimate, beyond which another effect shares its bias


def p_of_cancelling(unit: Label) -> float:
    """That the units' residuals sum to so little by chance. Each counts alike, whatever the size of its errors.

    What all the units share in a period is taken out, as that is only one series.
    """
    residuals = unit.rows.ols.residuals
    periods = np.unique(units_and_periods(unit, unit.rows)[1], return_inverse=True)[1]
    residuals = residuals - (np.bincount(periods, residuals) / np.bincount(periods))[periods]
    sums, squares = group_totals(side_by_side(residuals, residuals**2), unit.codes).T
    excess = np.nan_to_num(ratio(sums**2, squares) - 1)
    return normal_p(-excess.sum() / np.linalg.norm(excess)) if excess.any() else 1.0


def cancelling_errors(case: Case, unit: Label, feedback: Feedback, lags: Floats, p_value: float) -> Finding:
    """`lags` is what each row's error is multiplied by in the sum of the lags' estimates."""
    names = [case.estimates.fit.names[column] for column in feedback.columns]
    loadings = case.residuals.loadings_in(unit.rows)
    seen = f"The errors cancel within each {unit.name}, as differences do ({p_clause(p_value)})."
    return Finding(
        f"{seen} That biases {listing(names)} downwards.",
        changes=[_instrumenting(case, names[0])] if case.spec.unit and case.spec.time and feedback.lags == [1] else [],
        gain=np.inf,
        overturns=np.abs(lags @ loadings) > _RELATED * np.linalg.norm(lags) * lengths(loadings),
        accepts=partial(_is_valid, unit.name, names[0]),
        no_cure=f"It needs an earlier value of the response as its {option('instrument')}.",
    )


def if_differenced(case: Case) -> Finding | None:
    """A few periods cannot tell a model of growth from the differences of a model in levels. Only the user knows."""
    if not (case.spec.unit and case.has(Trait.ORDINARY) and is_call(case.spec.equation.response, "diff")):
        return None
    units = (label for label in case.residuals.labels if label.name == case.spec.unit.name)
    feedback = next(map(case.residuals.feedback, units), None)
    if not feedback or feedback.lags != [1] or feedback.periods > _FEW_PERIODS:
        return None
    name = case.estimates.fit.names[feedback.columns[0]]
    text = (
        f"If these are the differences of a model in levels, {name} is biased: add {_instrumenting(case, name).label}."
    )
    return Finding(text, "caution", is_always_told=True)


def _instrumenting(case: Case, lag: str) -> Change:
    """Anderson and Hsiao's (1981) estimator. Of a difference, the level is the better instrument, and costs no row."""
    response = case.spec.equation.response
    level = unwrapped(response).children[0] if is_call(response, "diff") else response
    instrument = f"{lag} ~ lag({level.text}, 2)"
    return Change(option("instrument", instrument), options={"instrument": instrument})


def _is_valid(name: str, lag: str, cured: Case) -> bool:
    """The instrument is two periods old, so errors that far apart must be unrelated (Arellano and Bond 1991).

    A response that explodes says only that the instrument has failed, as it does near a unit root.
    """
    unit, fit = next((label for label in cured.residuals.labels if label.name == name), None), cured.estimates.fit
    if unit is None or not abs(fit.coefficients[fit.names.index(lag)]) < 1:
        return False
    rows = unit.rows
    return Panel.of(rows, unit).p_of_second_order(rows.fit.raw_residuals(rows.block)) >= AUTOCORRELATED
