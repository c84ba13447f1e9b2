"""The derivatives of a bound expression in its parameters, by forward mode. They are exact to rounding."""

import functools
from typing import Any, NamedTuple

import numpy as np

from regdiag.language.evaluate import OPERATORS, Scope, value_of
from regdiag.language.functions import ELEMENTARY
from regdiag.language.syntax import Call, Node, Operation, Parameter, Prefix
from regdiag.numerics.arrays import Floats

_ARITHMETIC = ("+", "-", "*", "/", "^")


class _Dual(NamedTuple):
    value: Any
    slopes: dict[str, Any]
    """Only for the parameters that the value depends on."""


def derivatives(node: Node, scope: Scope) -> Floats:
    """One column for each of the scope's parameters. A comparison is a step, and so counts as flat."""
    matrix = np.empty((len(scope.frame), len(scope.parameters)), order="F")
    with np.errstate(all="ignore"):
        slopes = _dual(node, scope).slopes
    for column, name in zip(matrix.T, scope.parameters, strict=True):
        column[:] = slopes.get(name, 0.0)
    return matrix


def _dual(node: Node, scope: Scope) -> _Dual:
    match node:
        case Parameter():
            return _Dual(value_of(node, scope), {node.name: 1.0})
        case Prefix(operator="+") | Call(function="I" | "offset"):
            return _dual(node.children[0], scope)
        case Prefix(operator="-"):
            inner = _dual(node.operand, scope)
            return _chain(-inner.value, (inner, -1.0))
        case Operation() if node.operators[0] in _ARITHMETIC:
            result = _dual(node.operands[0], scope)
            for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                result = _combine(operator, result, _dual(operand, scope))
            return result
        case Call(function="ifelse", arguments=(test, yes, no)):
            return _choose(value_of(test, scope), _dual(yes, scope), _dual(no, scope))
        case Call(function="pmin" | "pmax"):
            keeps = OPERATORS["<=" if node.function == "pmin" else ">="]
            duals = (_dual(argument, scope) for argument in node.arguments)
            return functools.reduce(lambda left, right: _choose(keeps(left.value, right.value), left, right), duals)
        case Call(function="coalesce"):
            duals = (_dual(argument, scope) for argument in node.arguments)
            return functools.reduce(lambda left, right: _choose(~np.isnan(left.value), left, right), duals)
        case Call(function="log", arguments=(x, base)):
            return _combine("/", _apply("log", _dual(x, scope)), _apply("log", _dual(base, scope)))
        case Call() if node.function in ELEMENTARY:
            return _apply(node.function, _dual(node.arguments[0], scope))
    return _Dual(value_of(node, scope), {})


def _apply(function: str, inner: _Dual) -> _Dual:
    rule = ELEMENTARY[function]
    return _chain(rule.value(inner.value), (inner, rule.slope(inner.value) if inner.slopes else 0.0))


def _combine(operator: str, left: _Dual, right: _Dual) -> _Dual:
    value = OPERATORS[operator](left.value, right.value)
    if operator in "+-":
        return _chain(value, (left, 1.0), (right, 1.0 if operator == "+" else -1.0))
    if operator == "*":
        return _chain(value, (left, right.value), (right, left.value))
    if operator == "/":
        return _chain(value, (left, 1 / right.value), (right, -value / right.value))
    by_base = _product(right.value, left.value ** (right.value - 1)) if left.slopes else 0.0
    by_exponent = _product(value, np.log(left.value)) if right.slopes else 0.0
    return _chain(value, (left, by_base), (right, by_exponent))


def _choose(test: Any, yes: _Dual, no: _Dual) -> _Dual:
    def pick(first: Any, second: Any) -> Any:
        return np.where(np.isnan(test), np.nan, np.where(test != 0, first, second))

    slopes = {name: pick(yes.slopes.get(name, 0.0), no.slopes.get(name, 0.0)) for name in yes.slopes | no.slopes}
    return _Dual(pick(yes.value, no.value), slopes)


def _chain(value: Any, *inputs: tuple[_Dual, Any]) -> _Dual:
    """Each input comes with the derivative of `value` in it."""
    slopes: dict[str, Any] = {}
    for inner, outer in inputs:
        for name, slope in inner.slopes.items():
            term = _product(outer, slope)
            slopes[name] = slopes[name] + term if name in slopes else term
    return _Dual(value, slopes)


def _product(left: Any, right: Any) -> Any:
    """Zero times anything is zero: x^b, sqrt(b*x) and exp(-b/x) do not move with b where x is 0."""
    product = left * right
    return np.where((left == 0) | (right == 0), 0.0, product) if np.isnan(product).any() else product
