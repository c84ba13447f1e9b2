"""The command to run next, for each assumption that is in doubt."""

import re
from collections.abc import Callable, Mapping

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.rulings import Ruling
from regdiag.diagnostics.squares import shares_of_squares
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, attempt, together
from regdiag.errors import Undefined
from regdiag.language.parser import spell_name
from regdiag.language.syntax import ColumnRef
from regdiag.sources.frame import Kind

_LEAST_ROWS_FOR_TAILS = 200
_MOST_REGRESSORS = 200  # beyond this, trying every square would cost more than the battery


def next_step(
    assumption: str, rulings: Mapping[str, Ruling], model: FittedModel, suggest: Callable[..., str]
) -> Plan[str | None]:
    ruling = rulings[assumption]
    if ruling.status in ("ok", "not_checked") or ruling.witness is None:
        return None
    look = suggest("test", plot=True)
    if ruling.excuse == "unequal variance" and ruling.witness.diagnostic.name != "box-cox":
        return look
    if assumption == "form":
        formula = yield from _better_formula(model, ruling)
        return suggest("test", formula) if formula else look
    if assumption == "stability":
        details = ruling.witness.result.details if ruling.witness.result else {}
        if "break_after" not in details:
            return look
        if later := _later_rows(model, details["break_time"]):
            return suggest("test", where=later)
        return suggest("test", test="chow", break_after=details["break_time"] or str(details["break_after"]))
    if assumption == "normality":
        return suggest("outliers", restrict_method=None)
    if assumption == "independence" and model.has_lagged_response:
        return look
    if not ruling.excuse:
        return suggest("fit", cov="hac" if rulings["independence"].fails else "hc3", cluster=None)
    can_reweight = assumption == "variance" and model.fit.weighting is None and ruling.witness.diagnostic.name != "arch"
    return suggest("fit", fgls="log") if can_reweight else look


def _later_rows(model: FittedModel, last: str | None) -> str | None:
    """A filter for the period after the break, if the model is sure to fit there too."""
    design, time = model.design, model.design.statement.time
    has_levels = any(factor.levels for term in design.regressors.terms for factor in term.factors)
    if time is None or last is None or has_levels or design.codebook.learnt or model.estimation.method != "ols":
        return None
    is_date = design.codebook.types[time].kind is Kind.DATE
    if not is_date and not re.fullmatch(r"-?\d+", last):  # the file's decimal mark may not be the language's
        return None
    later = f'{spell_name(time.name)} > "{last}"' if is_date else f"{spell_name(time.name)} > {last}"
    return f"({design.statement.spec.where}) & {later}" if design.statement.spec.where else later


def _better_formula(model: FittedModel, ruling: Ruling) -> Plan[str | None]:
    """With the square that explains most of the curvature, or else with the log of a positive response."""
    fit, equation = model.fit, model.design.statement.equation
    if not model.can_centre or fit.k > _MOST_REGRESSORS or ruling.witness is None:
        return None
    shares, response = yield from together(attempt(shares_of_squares(model)), extent(fit.model.response))
    details = ruling.witness.result.details if ruling.witness.result else {}
    simple = {variable.text for variable in equation.terms.variables if not variable.text.startswith("I(")}
    squares = {} if isinstance(shares, Undefined) else {name: share for name, share in shares.items() if name in simple}
    best = max(squares, key=squares.__getitem__, default=None)
    can_log = isinstance(equation.response, ColumnRef) and response.low[0] > 0 and not equation.terms.offsets
    prefers_log = can_log and "lambda" in details and abs(details["lambda"]) < 0.5
    if best and model.estimation.fgls and squares[best] > 1 - 1e-9:  # an exact fit has no variance to model
        return None
    if best and not prefers_log and squares[best] >= details.get("explained", 0.01) / 2:
        return f"{equation.text} + I({best}^2)"
    if can_log and details.get("lambda", 0) < 0.5:
        return equation.text.replace(equation.response.text, f"log({equation.response.text})", 1)
    return None
