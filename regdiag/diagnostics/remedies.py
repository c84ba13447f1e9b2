"""The command to run next, for each assumption that is in doubt."""

import re
from collections.abc import Mapping

from regdiag.commands import CommandLine
from regdiag.diagnostics.rulings import Ruling
from regdiag.diagnostics.squares import shares_of_squares
from regdiag.diagnostics.subject import Subject
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, attempt, together
from regdiag.errors import Undefined
from regdiag.language.parser import spell_name
from regdiag.language.syntax import ColumnRef
from regdiag.sources.frame import Kind

_LEAST_ROWS_FOR_TAILS = 200
_MOST_REGRESSORS = 200  # beyond this, trying every square would cost more than the battery


def next_step(assumption: str, rulings: Mapping[str, Ruling], subject: Subject, line: CommandLine) -> Plan[str | None]:
    ruling, statement = rulings[assumption], subject.design.statement
    if ruling.status in ("ok", "not_checked") or ruling.witness is None:
        return None
    look = line.suggest("test", plot=True)
    if ruling.excuse == "unequal variance" and ruling.witness.entry.name != "box-cox":
        return look
    if assumption == "form":
        formula = yield from _better_formula(subject, ruling)
        return line.suggest("test", formula) if formula else look
    if assumption == "stability":
        details = ruling.witness.result.details if ruling.witness.result else {}
        if "break_after" not in details:
            return look
        if later := _later_rows(subject, details["break_time"]):
            return line.suggest("test", where=later)
        return line.suggest("test", test="chow", break_after=details["break_time"] or str(details["break_after"]))
    if assumption == "normality":
        can_reread = line.data != "-" and not any(field.lag for field in statement.all_fields)
        if can_reread and subject.fit.n >= _LEAST_ROWS_FOR_TAILS and subject.level <= 0.98:
            return line.suggest("predict", alpha=None, new=line.data, interval="empirical")
        return line.suggest("outliers", restrict_method=None)
    if assumption == "independence" and subject.has_lagged_response:
        return look
    if not ruling.excuse:
        return line.suggest("fit", cov="hac" if rulings["independence"].fails else "hc3", cluster=None)
    can_reweight = assumption == "variance" and subject.fit.weighting is None and ruling.witness.entry.name != "arch"
    return line.suggest("fit", fgls="log") if can_reweight else look


def _later_rows(subject: Subject, last: str | None) -> str | None:
    """A filter for the period after the break, if the model is sure to fit there too."""
    design, time = subject.design, subject.design.statement.time
    has_levels = any(factor.levels for term in design.regressors.terms for factor in term.factors)
    if time is None or last is None or has_levels or design.codebook.learnt or subject.estimation.method != "ols":
        return None
    is_date = design.codebook.types[time].kind is Kind.DATE
    if not is_date and not re.fullmatch(r"-?\d+", last):  # the file's decimal mark may not be the language's
        return None
    later = f'{spell_name(time.name)} > "{last}"' if is_date else f"{spell_name(time.name)} > {last}"
    return f"({design.statement.spec.where}) & {later}" if design.statement.spec.where else later


def _better_formula(subject: Subject, ruling: Ruling) -> Plan[str | None]:
    """With the square that explains most of the curvature, or else with the log of a positive response."""
    fit, equation = subject.fit, subject.design.statement.equation
    if not subject.is_plain or fit.k > _MOST_REGRESSORS or ruling.witness is None:
        return None
    shares, response = yield from together(attempt(shares_of_squares(subject)), extent(fit.model.response))
    details = ruling.witness.result.details if ruling.witness.result else {}
    simple = {variable.text for variable in equation.terms.variables if not variable.text.startswith("I(")}
    squares = {} if isinstance(shares, Undefined) else {name: share for name, share in shares.items() if name in simple}
    best = max(squares, key=squares.__getitem__, default=None)
    can_log = isinstance(equation.response, ColumnRef) and response.low[0] > 0 and not equation.terms.offsets
    prefers_log = can_log and "lambda" in details and abs(details["lambda"]) < 0.5
    if best and subject.estimation.fgls and squares[best] > 1 - 1e-9:  # an exact fit has no variance to model
        return None
    if best and not prefers_log and squares[best] >= details.get("explained", 0.01) / 2:
        return f"{equation.text} + I({best}^2)"
    if can_log and details.get("lambda", 0) < 0.5:
        return equation.text.replace(equation.response.text, f"log({equation.response.text})", 1)
    return None
