"""A model's data columns, and its rows as they would be if one of them were set to a level."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level, level_name
from regdiag.language.kinds import as_number, unwrapped
from regdiag.language.syntax import Call, ColumnRef, Node, fields_in
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.sources.frame import Field, Frame

DataColumn: TypeAlias = tuple[str, int]
"""A name and a lag."""


def column_of(field: Field) -> DataColumn:
    """A data column, in whatever role it is read."""
    return field.name, field.lag


def column_name(column: DataColumn) -> str:
    return f"lag({column[0]}, {column[1]})" if column[1] else column[0]


def uses(column: DataColumn) -> Callable[[Node], bool]:
    return lambda node: column in map(column_of, fields_in(node))


def source_of(variable: Node) -> DataColumn | None:
    """The column whose own values are a category's levels."""
    inner = unwrapped(variable)
    if isinstance(inner, Call) and inner.function == "factor":
        inner = unwrapped(inner.arguments[0])
    return column_of(inner.field) if isinstance(inner, ColumnRef) else None


def with_column(column: DataColumn, level: Level, block: Block) -> Block:
    """With this level in every row of the column."""
    columns = {
        field: _filled(cells, level) if column_of(field) == column else cells
        for field, cells in block.frame.columns.items()
    }
    return Block(Frame(columns, block.frame.rows), block.positions, block.learnt)


def with_variable(variable: Node, level: Level, block: Block) -> Block:
    """With this level for a derived variable, whose inputs stay as they are."""
    changed = Block(block.frame, block.positions, block.learnt)
    changed.remember(variable, lambda: _filled(block.values(variable), level))
    return changed


def _filled(like: Any, level: Level) -> Any:
    if isinstance(like, np.ndarray):
        return np.full(len(like), as_number(level) if isinstance(level, str) else level, dtype=float)
    return texts([level_name(level)]).take(from_numpy(np.zeros(len(like), dtype=np.int64)))
