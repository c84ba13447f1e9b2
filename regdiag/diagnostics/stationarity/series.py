"""Which of a model's variables are time series that could wander, and whether it has a trend."""

from collections.abc import Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import Factor
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.engine.plans import Plan, all_of, scan
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, ColumnRef, Node, Operation, Prefix, fields_in
from regdiag.language.transforms import is_transform
from regdiag.records import replace
from regdiag.sources.frame import Role

_SMOOTH_FUNCTIONS = {"poly", "bs", "ns", "log", "log10", "log2", "sqrt", "exp", "center", "scale", "year"}


def has_trend(design: Design) -> bool:
    """Whether trend(), or the time itself, is among the regressors."""
    spec = design.spec
    trends = (spec.time, spec.period)
    plain = [unwrapped(variable) for variable in _numeric_variables(design)]
    if any(isinstance(variable, ColumnRef) and variable.field in trends for variable in plain):
        return True
    return spec.period in fields_in(*plain)


def trend_degree(design: Design, aliased: Sequence[str]) -> int:
    """How many columns trace a smooth path in time. A logarithm or a spline counts as the power that it resembles."""
    spec = design.spec
    clock = {field.name for field in (spec.time, spec.period) if field}

    def is_smooth(node: Node) -> bool:
        match node := unwrapped(node):
            case Call():
                return node.function in _SMOOTH_FUNCTIONS and is_smooth(node.arguments[0])
            case Operation():
                return set(node.operators) <= set("+-*/^") and all(map(is_smooth, node.operands))
        return all(map(is_smooth, node.children))

    def is_trend(factor: Factor) -> bool:
        names = {field.name for field in fields_in(factor.variable)}
        return bool(names) and names <= clock and not factor.levels and is_smooth(factor.variable)

    trends = [term for term in design.regressors.terms if all(map(is_trend, term.factors))]
    return sum(name not in aliased for term in trends for name in term.names)


def regressor_series(model: FittedModel) -> Plan[list[Node]]:
    """The numeric regressors, without aliased ones, dummies, functions of the time and further lags of a series."""
    return model.shared("series", lambda: _find_series(model.design, model.fit.aliased))


def _find_series(design: Design, aliased: Sequence[str]) -> Plan[list[Node]]:
    spec = design.spec
    clock = {field.name for field in (spec.time, spec.period) if field}
    numeric = _numeric_variables(design, aliased)
    variables = [variable for variable in numeric if {field.name for field in fields_in(variable)} - clock]
    distinct = {_unlagged(spec.equation.response): spec.equation.response}
    for variable in sorted(variables, key=_lag):
        distinct.setdefault(_unlagged(variable), variable)
    candidates = list(distinct.values())[1:]
    values = yield from all_of([_three_values(variable) for variable in candidates])
    return [variable for variable, seen in zip(candidates, values, strict=True) if len(seen) > 2]


def _numeric_variables(design: Design, aliased: Sequence[str] = ()) -> list[Node]:
    """A polynomial or a spline stands for its argument."""
    terms = [term for term in design.regressors.terms if not set(term.names) <= set(aliased)]
    variables = [factor.variable for term in terms for factor in term.factors if not factor.levels]
    return [
        unwrapped(variable).children[0] if is_transform(unwrapped(variable)) else variable for variable in variables
    ]


def _three_values(variable: Node) -> Plan[set[float]]:
    """At least three of its values, if it has that many."""

    def some(block: Block) -> set[float]:
        values = block.values(variable)
        first = set(values[:8].tolist())
        return first if len(first) > 2 else set(np.unique(values)[:3].tolist())

    return scan(some, lambda earlier, later: earlier if len(earlier) > 2 else earlier | later)


def _lag(variable: Node) -> int:
    return min((field.lag for field in fields_in(variable)), default=0)


def _unlagged(variable: Node) -> Node:
    """The same for a variable and all its lags."""
    lag = _lag(variable)

    def shifted(node: Node) -> Node:
        match node := unwrapped(node):
            case ColumnRef(field=field):
                return replace(node, field=field._replace(role=Role.NUMBER, lag=field.lag - lag))
            case Call():
                return replace(node, arguments=tuple(map(shifted, node.arguments)))
            case Operation():
                return replace(node, operands=tuple(map(shifted, node.operands)))
            case Prefix():
                return replace(node, operand=shifted(node.operand))
        return node

    return shifted(variable)
