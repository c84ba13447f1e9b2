"""Which rows an expression is missing in, and why. A missing row is dropped, where an undefined one is an error."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.functions import TAKE_MISSING, TRANSFORMS
from regdiag.language.syntax import Call, ColumnRef, Cut, Node, Number, Operation, Parameter, calls, walk
from regdiag.numerics.arrays import Bools
from regdiag.sources.frame import TIME_ROLES, Field, Frame, Role, is_missing

_ZERO = Number("0", 0.0)

Gaps: TypeAlias = dict[Field | Cut, Bools]
"""The rows that each cause leaves missing: a column that is empty there, or bins that the value lies outside."""


def gaps(expressions: Iterable[Node], frame: Frame) -> Gaps:
    """Only the causes that occur."""
    found: Gaps = {}
    for part in dict.fromkeys(part for expression in expressions for part in _parts(expression)):
        for cause, rows in _gaps_of(part, frame).items():
            if rows.any():
                found[cause] = found[cause] | rows if cause in found else rows
    return found


def missing_rows(found: Gaps, frame: Frame) -> Bools:
    return np.asarray(np.logical_or.reduce([np.zeros(len(frame), bool), *found.values()]))


def columns_of_mean(mean: Node) -> dict[ColumnRef, Node]:
    """The columns that a free-form mean reads, each with what stands for it: a gap that the mean allows is zero."""
    needed = set(_parts(mean))
    return {
        column: column if column in needed else Call(column.text, "coalesce", (column, _ZERO), ("x", "y"))
        for column in walk(mean)
        if isinstance(column, ColumnRef) and (column in needed or column.field.role in (Role.NUMBER, *TIME_ROLES))
    }


def _parts(node: Node) -> Iterator[Node]:
    """The columns and calls without which the whole is missing."""
    if isinstance(node, ColumnRef | Cut) or (isinstance(node, Call) and node.function in TAKE_MISSING) or _asks(node):
        yield node
    else:
        for child in node.children:
            yield from _parts(child)


def _asks(node: Node) -> bool:
    """Whether it is a condition that asks what is missing, as in ifelse(is.na(x), 0, x) and is.na(x) | x > 3."""
    match node:
        case Call(function="ifelse", arguments=(test, *_)) | (Operation(operators=("&" | "|", *_)) as test):
            is_known = not calls(node, *TRANSFORMS) and not any(isinstance(inner, Parameter) for inner in walk(test))
            return calls(test, *TAKE_MISSING) and is_known
    return False


def _gaps_of(part: Node, frame: Frame) -> Gaps:
    if isinstance(part, ColumnRef):
        return {part.field: is_missing(frame.columns[part.field])}
    if isinstance(part, Call) and part.function in ("is.na", "addNA"):
        return {}
    inner = gaps(part.children, frame)
    if isinstance(part, Cut):
        return inner | {part: is_missing(evaluate(part, Scope(frame))) & ~missing_rows(inner, frame)}
    if not inner:
        return {}
    lacking = [missing_rows(gaps([child], frame), frame) for child in part.children]
    if isinstance(part, Operation):
        rows = np.isnan(evaluate(part, Scope(frame)))
    elif isinstance(part, Call) and part.function == "ifelse":
        rows = lacking[0] | np.where(evaluate(part.arguments[0], Scope(frame)) != 0, lacking[1], lacking[2])
    else:
        rows = np.logical_and.reduce(lacking)
    return {cause: where & rows for cause, where in inner.items()}
