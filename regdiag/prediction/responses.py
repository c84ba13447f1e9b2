"""From a value of the response, such as diff(log(y)), back to the column that it is made of."""

from collections.abc import Callable

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.language.functions import LOG_OF_BASE
from regdiag.language.syntax import Call, ColumnRef, Node, Operation, Prefix, fields_in, walk
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import Field, Kind
from regdiag.traits import Trait

_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "I": lambda value: value,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda value: 10**value,
    "log1p": np.expm1,
    "exp": np.log,
    "sqrt": lambda value: np.where(value < 0, np.nan, value**2),
}
_SOLVED_FOR_LEFT = {"+": np.subtract, "-": np.add, "*": np.divide, "/": np.multiply}
_SOLVED_FOR_RIGHT: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.subtract,
    "-": lambda value, left: left - value,
    "*": np.divide,
    "/": lambda value, left: left / value,
}


def lagged_response(design: Design) -> Field | None:
    """The column that the response can be solved for and that the model also holds lags of."""
    equation = design.spec.equation
    lagged = {field.name for field in fields_in(equation.response, *equation.predictors) if field.lag}
    columns = [field for field in fields_in(equation.response) if not field.lag and field.name in lagged]
    numbers = [field for field in columns if design.codebook.types[field].kind is Kind.NUMBER]
    solvable = (field for field in numbers if _is_solvable(equation.response, field))
    return None if design.spec.model_text.has(Trait.LINK) else next(solvable, None)


def is_differenced(response: Node, column: Field) -> bool:
    """Whether the response holds the column's own lags."""
    return any(field.lag and field.name == column.name for field in fields_in(response))


def is_logged(response: Node, column: Field) -> bool:
    """Whether the column enters the response inside a log."""
    calls = (node for node in walk(response) if isinstance(node, Call))
    return any(call.function in LOG_OF_BASE and column in fields_in(call) for call in calls)


def solved(node: Node, column: Field, value: Floats, block: Block) -> Floats:
    """What the column must hold for the expression to have this value, given the block's other columns."""
    if isinstance(node, ColumnRef):
        return value
    if isinstance(node, Prefix):
        return solved(node.operand, column, -value if node.operator == "-" else value, block)
    if isinstance(node, Call):
        base = node.argument("base")
        return solved(
            node.arguments[0], column, block.values(base) ** value if base else _INVERSES[node.function](value), block
        )
    assert isinstance(node, Operation)
    *rest, last = node.operands
    left = rest[0] if len(rest) == 1 else Operation("", node.operators[:-1], tuple(rest))
    if column in fields_in(last):
        return solved(last, column, _SOLVED_FOR_RIGHT[node.operators[-1]](value, block.values(left)), block)
    return solved(left, column, _SOLVED_FOR_LEFT[node.operators[-1]](value, block.values(last)), block)


def slope_of_column(node: Node, column: Field, value: Floats, scale: Floats, block: Block) -> Floats:
    """How fast the column moves with the expression. `scale` is the size of a typical error in that."""
    step = 1e-4 * scale
    return (solved(node, column, value + step, block) - solved(node, column, value - step, block)) / (2 * step)


def _is_solvable(node: Node, column: Field) -> bool:
    holders = [child for child in node.children if column in fields_in(child)]
    if isinstance(node, ColumnRef) or len(holders) != 1:
        return isinstance(node, ColumnRef)
    if isinstance(node, Call):
        is_known = node.function in _INVERSES and holders[0] is node.arguments[0]
    elif isinstance(node, Operation):
        is_known = set(node.operators) <= set(_SOLVED_FOR_LEFT)
    else:
        is_known = isinstance(node, Prefix) and node.operator in "+-"
    return is_known and _is_solvable(holders[0], column)
