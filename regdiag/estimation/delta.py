"""Functions of the coefficients, with errors by the delta method."""

import re
from dataclasses import dataclass

import numpy as np

from regdiag.errors import UserError
from regdiag.estimation.estimates import Estimates, require_estimated
from regdiag.language.derivatives import derivatives
from regdiag.language.equations import function_of_coefficients
from regdiag.language.evaluate import Scope, evaluate
from regdiag.mentions import option
from regdiag.numerics.arrays import ratio
from regdiag.numerics.distributions import t_critical, two_sided_t_p
from regdiag.sources.frame import Frame

_NAMED = re.compile(r"\s*(`[^`]+`|[^=<>!()\[\]`]*[^=<>!()\[\]`\s])\s*=(?!=)(.*)", re.DOTALL)


@dataclass(frozen=True)
class DerivedEstimate:
    """Its fields are those of the JSON report. What is undefined is NaN."""

    name: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float


def delta_method(text: str, estimates: Estimates, level: float) -> DerivedEstimate:
    """Of 'name = expression', or of an expression that is its own name. Matches car::deltaMethod in R."""
    fit, source = estimates.fit, option("estimate")
    named = _NAMED.fullmatch(text)
    name, expression = (named[1].strip("`"), named[2]) if named else (text.strip(), text)
    function, places = function_of_coefficients(expression, fit.names, source)
    selection = np.eye(len(fit.names))[list(places.values())]
    require_estimated(fit, selection, source)
    values = {typed: float(fit.coefficients[place]) for typed, place in places.items()}
    scope = Scope(Frame({}, np.ones(1, dtype=np.int64)), parameters=values)
    with np.errstate(invalid="ignore"):  # refused below
        value, gradient = evaluate(function, scope), derivatives(function, scope) @ selection
    if not (np.isfinite(value).all() and np.isfinite(gradient).all()):
        at = ", ".join(f"{typed} = {each:.4g}" for typed, each in values.items())
        raise UserError(f"{source}: '{expression.strip()}' or its slope is undefined or infinite at {at}.")
    size = np.abs(gradient).max() or 1.0
    contrast = gradient / size @ fit.bread
    error = size * np.sqrt(estimates.covariance.variances(contrast))
    df = float(estimates.covariance.dfs(contrast)[0])
    statistic, margin = ratio(value, error), t_critical(level, df) * error
    numbers = value, error, statistic, two_sided_t_p(statistic, df), value - margin, value + margin
    return DerivedEstimate(name, *(float(each[0]) for each in numbers))
