"""The value of a bound expression on some rows. NaN is missing; true and false are 1 and 0."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.language.calendar import CALENDAR, calendar_part
from regdiag.language.functions import ELEMENTARY, MISSING_LEVEL
from regdiag.language.kinds import as_number
from regdiag.language.syntax import (
    COMPARISONS,
    Call,
    ColumnRef,
    Cut,
    Node,
    Number,
    Operation,
    Parameter,
    Prefix,
    Text,
    Truth,
    last_digits_of,
)
from regdiag.language.transforms import Learnt, apply_transform, is_transform
from regdiag.language.vectors import binned
from regdiag.numerics.arrow import from_numpy, positions, text, texts, to_floats
from regdiag.sources.cells.labels import as_text
from regdiag.sources.frame import LAST_DIGITS, Field, Frame, is_missing


class Scope(Struct, frozen=True):
    frame: Frame
    learnt: Learnt = {}
    parameters: Mapping[str, float] = {}


class _AnyCase(str):
    """Quoted text where case is folded, so that the user cannot know which spelling of a label was kept."""


def evaluate(node: Node, scope: Scope) -> Any:
    """One value, or one row of values, for each row: floats, or an Arrow array of text."""
    with np.errstate(all="ignore"):
        value = value_of(node, scope)
    if isinstance(value, str):
        return texts([value]).take(from_numpy(np.zeros(len(scope.frame), dtype=np.int64)))
    return np.full(len(scope.frame), value) if _is_numeric(value) and not value.ndim else value


def value_of(node: Node, scope: Scope) -> Any:
    """Like `evaluate`, but a constant stays a scalar and numpy's warnings are the caller's concern."""
    match node:
        case ColumnRef():
            return scope.frame.columns[node.field]
        case Number() | Truth():
            return np.float64(node.value)
        case Text():
            return _AnyCase(node.value) if node.ignores_case else node.value
        case Parameter():
            return np.float64(scope.parameters[node.name])
        case Prefix():
            return _PREFIXES[node.operator](value_of(node.operand, scope))
        case Operation() if node.operators[0] in COMPARISONS:
            return OPERATORS[node.operators[0]](*_sides(node, scope))
        case Operation():
            result = value_of(node.operands[0], scope)
            for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                result = OPERATORS[operator](result, value_of(operand, scope))
            return result
    assert isinstance(node, Call), "the expression is bound"
    if is_transform(node):
        return apply_transform(node, evaluate(node.arguments[0], scope), scope.learnt)
    if isinstance(node, Cut):
        return binned(node, evaluate(node.arguments[0], scope))
    if node.function == "is.na":
        return is_missing(evaluate(node.arguments[0], scope)).astype(float)
    if node.function == "addNA":
        return _with_missing_level(node, scope)
    if node.function == "coalesce":
        return functools.reduce(_first_known, (evaluate(argument, scope) for argument in node.arguments))
    if node.function == "ifelse":
        return _choose(*(evaluate(argument, scope) for argument in node.arguments))
    first, *others = [value_of(argument, scope) for argument in node.arguments]
    if node.function in CALENDAR:
        return calendar_part(node.function, first)
    if node.function == "season":
        return (others[0] - 1) % first + 1
    if node.function in ("pmin", "pmax"):
        return functools.reduce(np.minimum if node.function == "pmin" else np.maximum, others, first)
    if node.function == "log" and others:
        return np.log(first) / np.log(others[0])
    return ELEMENTARY[node.function].value(first) if node.function in ELEMENTARY else first


def _sides(comparison: Operation, scope: Scope) -> tuple[Any, Any]:
    """Where two long whole numbers round to one float, their difference and zero stand in for them."""
    left, right = (value_of(side, scope) for side in comparison.operands)
    keys = map(last_digits_of, comparison.operands)
    ends: list[Any] = [scope.frame.columns.get(key) if isinstance(key, Field) else key for key in keys]
    if any(end is None for end in ends) or not (_is_numeric(left) and _is_numeric(right)):
        return left, right
    difference = ends[0] - ends[1]
    is_tied = (left == right) & ~np.isnan(difference)
    if not is_tied.any():
        return left, right
    half = 10**LAST_DIGITS // 2  # …999 is just below …000
    return np.where(is_tied, (difference + half) % (2 * half) - half, left), np.where(is_tied, 0, right)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.floating)


def _choose(test: Any, yes: Any, no: Any) -> Any:
    if _is_numeric(yes):
        return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))
    return pc.if_else(from_numpy(test != 0, np.isnan(test)), yes, no)


def _first_known(first: Any, second: Any) -> Any:
    return np.where(np.isnan(first), second, first) if _is_numeric(first) else pc.coalesce(first, second)


def _with_missing_level(call: Call, scope: Scope) -> Any:
    values = evaluate(call.arguments[0], scope)
    if _is_numeric(values):
        values = as_text(from_numpy(values))
    elif (positions(values, [MISSING_LEVEL]) == 0).any():
        name = call.arguments[0].text
        raise UserError(
            f'{name} has a label NA, which {call.text} would merge with the missing. Write coalesce({name}, "none").'
        )
    return pc.coalesce(values, text(MISSING_LEVEL))


def _comparing(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left, right))


def _equal(*sides: Any) -> Any:
    if any(map(_is_numeric, sides)):
        return _comparing(np.equal)(*(as_number(side) if isinstance(side, str) else side for side in sides))
    if all(isinstance(side, str) for side in sides):
        return np.float64(sides[0] == sides[1])
    labels = [text(side) if isinstance(side, str) else side for side in sides]
    ignores_case = any(isinstance(side, _AnyCase) for side in sides)
    return to_floats(pc.equal(*(map(pc.utf8_lower, labels) if ignores_case else labels)))


def _not(value: Any) -> Any:
    return 1 - np.abs(np.sign(value))


def _and(left: Any, right: Any) -> Any:
    """False and missing is false, as in R."""
    return np.where((left == 0) | (right == 0), 0.0, np.abs(np.sign(left) * np.sign(right)))


_PREFIXES: dict[str, Callable[[Any], Any]] = {"+": np.positive, "-": np.negative, "!": _not}

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda base, exponent: base**exponent,
    "<": _comparing(np.less),
    "<=": _comparing(np.less_equal),
    ">": _comparing(np.greater),
    ">=": _comparing(np.greater_equal),
    "==": _equal,
    "!=": lambda left, right: _not(_equal(left, right)),
    "&": _and,
    "|": lambda left, right: _not(_and(_not(left), _not(right))),
}
