"""Functions of the coefficients, with errors by the delta method."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.errors import UserError
from regdiag.estimation.estimates import Estimates, require_estimated
from regdiag.formatting import quoted
from regdiag.language.derivatives import derivatives
from regdiag.language.equations import function_of_coefficients
from regdiag.language.evaluate import Scope, evaluate
from regdiag.mentions import option
from regdiag.report import Column, Section, Table
from regdiag.sources.frame import Frame

_NAMED = re.compile(r"\s*(`[^`]+`|[^=<>!()\[\]`]*[^=<>!()\[\]`\s])\s*=(?!=)(.*)", re.DOTALL)


def delta_method(text: str, estimates: Estimates, level: float) -> dict[str, Any]:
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
        at = ", ".join(f"{typed} = {number:.4g}" for typed, number in values.items())
        raise UserError(f"{source}: '{expression.strip()}' or its slope is undefined or infinite at {at}.")
    size = np.abs(gradient).max() or 1.0
    found = estimates.inference(value / size, fit.contrasts(gradient / size), level)
    scales = {"statistic": 1, "p_value": 1}
    return {
        "name": name,
        **{key: float(numbers[0] * scales.get(key, size)) for key, numbers in found.items()},
        "estimate": float(value[0]),
    }


def describe_derived(
    texts: Sequence[str], estimates: Estimates, level: float
) -> tuple[list[dict[str, Any]], list[Section]]:
    """The records of the JSON report, and the sections of the screen."""
    found = [delta_method(text, estimates, level) for text in texts]
    names = [record["name"] for record in found]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise UserError(f"{option('estimate')} names {quoted(repeated)} twice. Give each its own name.")
    columns = [
        Column("name", "text"),
        Column("estimate"),
        Column("std error"),
        Column("t" if estimates.covariance.df < float("inf") else "z", "statistic"),
        Column("p", "p"),
        Column(f"{100 * level:g}% low", is_secondary=True),
        Column("high", is_secondary=True),
    ]
    table = Table(
        "Functions of the coefficients, by the delta method", columns, [list(record.values()) for record in found]
    )
    return found, [table]
