"""A lag of the response in a panel's differences, which holds part of the row's own error."""

from functools import partial

import numpy as np

from regdiag.formatting import listing, p_clause
from regdiag.language.syntax import Node, Operation
from regdiag.mentions import option
from regdiag.numerics.arrays import lengths
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage
from regdiag.verdicts.feedback import AUTOCORRELATION_ALPHA, Panel
from regdiag.verdicts.mundlak import Mundlak
from regdiag.verdicts.unused import Label
from regdiag.verdicts.variables import is_call

_FEW_PERIODS = 10
_RELATED = 0.1  # the correlation with the lag's estimate, beyond which another effect shares its bias


class Differences(Check):
    """Where errors cancel within units, as differences do, a lag of the response gets an instrument (Anderson and Hsiao
    1981)."""

    assumption, stage = "form", Stage.MEAN

    def find(self, case: Case, alpha: float) -> Finding | None:
        if case.rows.is_series or not case.rows.fit.is_linear or case.has(Trait.INSTRUMENTS):
            return None
        found = (_in_units(case, label) for label in case.residuals.labels if label.is_unit)
        return next(filter(None, found), None)


def _in_units(case: Case, unit: Label) -> Finding | None:
    if not (feedback := case.residuals.feedback(unit)):
        return None
    names, level = [case.estimates.fit.names[column] for column in feedback.columns], _level_of(case)
    # Of a difference, the level is the better instrument, and costs no row.
    instrument = f"{names[0]} ~ lag({(level or case.spec.equation.response).text}, 2)"
    change = Change(option("instrument", instrument), options={"instrument": instrument})
    is_longer = not level and is_call(case.spec.equation.response, "diff")
    has_instrument = case.spec.unit and case.spec.time and feedback.lags == [1] and not is_longer
    mundlak = Mundlak.of(case, unit)
    p_value = mundlak.p_if_errors_cancel(case.residuals.alpha) if mundlak else None
    if mundlak and mundlak.of_lags is not None and p_value is not None:
        seen = f"The errors cancel within each {unit.name}, as differences do ({p_clause(p_value)})."
        of_lags, loadings = mundlak.of_lags, case.residuals.loadings_in(unit.rows)
        return Finding(
            f"{seen} That biases {listing(names)} downwards.",
            changes=[change] if has_instrument else [],
            gain=np.inf,
            overturns=np.abs(of_lags @ loadings) > _RELATED * np.linalg.norm(of_lags) * lengths(loadings),
            accepts=partial(_is_valid, unit.name, names[0]),
            no_cure=f"It needs an earlier value of the response as its {option('instrument')}.",
        )
    if level and has_instrument and feedback.periods <= _FEW_PERIODS and not case.has(Trait.LINK):
        # So few periods cannot tell a model of growth from the differences of one in levels. Only the user knows.
        text = f"If these are the differences of a model in levels, {names[0]} is biased, and needs {change.label}."
        return Finding(text, "caution", is_always_told=True)
    return None


def _level_of(case: Case) -> Node | None:
    """What the response is the change in, from one period to the next."""
    response = case.spec.equation.response
    level = response.operands[0] if isinstance(response, Operation) else None
    spellings = (f"diff({level.text})", f"diff({level.text},1)") if level else ()
    return level if "".join(response.text.split()) in ("".join(text.split()) for text in spellings) else None


def _is_valid(name: str, lag: str, cured: Case) -> bool:
    """The instrument is two periods old, so errors that far apart must be unrelated (Arellano and Bond 1991).

    A response that explodes says only that the instrument has failed, as it does near a unit root.
    """
    unit, fit = next((label for label in cured.residuals.labels if label.name == name), None), cured.estimates.fit
    if unit is None or not abs(fit.coefficients[fit.names.index(lag)]) < 1:
        return False
    rows = unit.rows
    return Panel.of(rows, unit).p_of_second_order(rows.fit.raw_residuals(rows.block)) >= AUTOCORRELATION_ALPHA
