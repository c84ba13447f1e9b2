"""How a model's columns move with one column of the data."""

from collections import ChainMap
from collections.abc import Callable, MutableMapping
from functools import partial
from typing import Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.layout import CodedTerm
from regdiag.language.derivatives import derivatives
from regdiag.language.evaluate import Scope
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, ColumnRef, Node, Operation, Parameter, Prefix, fields_in
from regdiag.language.transforms import apply_transform, asked_width, is_transform, key_of
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame, Role

_STEP = Parameter("", "step")


def term_slopes(term: CodedTerm, moves: Callable[[Field], bool], block: Block) -> Floats:
    """The derivative of each of the term's columns, by the product rule. A category is flat."""
    if len(term.factors) == 1 and not term.factors[0].levels:
        return slope_of(term.variables[0], moves, block)
    slopes, one = np.zeros((len(block), term.width)), np.empty((len(block), term.width), order="F")
    for place, factor in enumerate(term.factors):
        if not factor.levels and any(map(moves, fields_in(factor.variable))):
            stand_in = Call("", "slope", (factor.variable,), ("x",))
            rows = Block(block.frame, block.positions, block.learnt)
            rows.remember(stand_in, lambda: slope_of(factor.variable, moves, block))  # noqa: B023
            factors = [*term.factors[:place], replace(factor, variable=stand_in), *term.factors[place + 1 :]]
            replace(term, factors=factors).fill(one, rows)
            slopes += one
    return slopes


def slope_of(variable: Node, moves: Callable[[Field], bool], block: Block) -> Floats:
    """Of a numeric variable. A comparison is a step, and counts as flat."""
    inner = unwrapped(variable)
    if isinstance(inner, ColumnRef):
        return np.full(len(block), float(moves(inner.field)))
    if is_transform(inner):
        argument = inner.arguments[0]
        return (_transform_slopes(inner, block.values(argument), block).T * slope_of(argument, moves, block)).T
    columns = ChainMap[Field, Any]({}, block.frame.columns)  # type: ignore[arg-type]  # only the first is written
    expression = _moved(inner, moves, block, columns)
    return derivatives(expression, Scope(Frame(columns, block.frame.rows), block.learnt, {_STEP.name: 0.0}))[:, 0]


def _moved(node: Node, moves: Callable[[Field], bool], block: Block, columns: MutableMapping[Field, Any]) -> Node:
    """With a step added to each column that moves. `columns` gains the slopes of transforms.

    As a closure that called itself it would hold on to every block until the garbage was collected.
    """
    if isinstance(node, ColumnRef) and moves(node.field) and isinstance(columns[node.field], np.ndarray):
        return Operation("", ("+",), (node, _STEP))
    if is_transform(node):
        field = Field(f"\0slope {len(columns)}", Role.NUMBER)
        columns[field] = slope_of(node, moves, block)
        return Operation("", ("+",), (node, Operation("", ("*",), (ColumnRef("", field), _STEP))))
    moved = partial(_moved, moves=moves, block=block, columns=columns)
    match node:
        case Operation():
            return replace(node, operands=tuple(map(moved, node.operands)))
        case Prefix():
            return replace(node, operand=moved(node.operand))
        case Call():
            return replace(node, arguments=tuple(map(moved, node.arguments)))
    return node


def _transform_slopes(call: Call, x: Floats, block: Block) -> Floats:
    """Polynomials and splines are smooth, so a central difference on the scale of x has some ten digits."""
    constants = block.learnt[key_of(call)]
    if call.function in ("center", "scale"):
        return np.full(len(x), 1 / constants[1] if call.function == "scale" else 1.0)
    if not len(constants):  # raw powers
        return side_by_side(*(power * x ** (power - 1) for power in range(1, asked_width(call) + 1)))
    step = 1e-5 * (constants[3] if call.function == "poly" else np.diff(np.unique(constants)).min())
    above, below = x + step, x - step
    rise = apply_transform(call, above, block.learnt) - apply_transform(call, below, block.learnt)
    return np.asarray((rise.T / (above - below)).T)
