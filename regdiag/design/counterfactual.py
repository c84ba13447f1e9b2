"""A model's data columns, and its rows as they would be if one of them were set to a level."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level, level_name
from regdiag.design.layout import CodedTerm, Factor, Layout
from regdiag.language.kinds import as_number, unwrapped
from regdiag.language.syntax import Call, ColumnRef, Node, fields_in
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.sources.frame import Field, Frame

DataColumn: TypeAlias = tuple[str, int]
"""A name and a lag."""

Setting: TypeAlias = Callable[[Block], Block]
"""The rows as they would be if something were set, to the same value in each."""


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


class UnderSettings:
    """Some terms' columns under each setting, as the product of their free columns and a small mapping.

    Where the settings fix whole variables, the free columns are the rest of each term, and serve them all. So a
    category of fifty levels does not have its indicators written out fifty times.
    """

    def __init__(self, part: Layout, is_set: Callable[[Node], object], settings: Sequence[Setting]) -> None:
        self._part, self._is_set, self._settings = part, is_set, settings
        variables = [variable for term in part.terms for variable in term.variables if is_set(variable)]
        self._fixes_variables = all(len(fields_in(variable)) == 1 for variable in variables)
        self._mappings: list[Floats] = []

    def __call__(self, block: Block) -> Iterator[tuple[Floats, Floats]]:
        if not self._fixes_variables:
            return ((self._part.matrix(setting(block)), np.eye(self._part.width)) for setting in self._settings)
        if not self._mappings:
            self._mappings = [self._mapping(setting(block.at(np.arange(1)))) for setting in self._settings]
        free = side_by_side(*(self._rest_of(term, block) for term in self._part.terms))
        return ((free, mapping) for mapping in self._mappings)

    def _rest_of(self, term: CodedTerm, block: Block) -> Floats:
        rest = [factor for factor in term.factors if not self._is_set(factor.variable)]
        return _product(rest, block) if rest else np.ones(len(block))

    @np.errstate(all="ignore")
    def _mapping(self, row: Block) -> Floats:
        """From the rest of each term to its columns, among which the first variable's change fastest."""

        def of(factor: Factor) -> Floats:
            return _product([factor], row) if self._is_set(factor.variable) else np.eye(len(factor.suffixes))

        pieces = [reduce(np.kron, map(of, reversed(term.factors))) for term in self._part.terms]
        width, places = self._part.width, self._part.slices
        return np.vstack(
            [np.pad(piece, [(0, 0), (at.start, width - at.stop)]) for piece, at in zip(pieces, places, strict=True)]
        )


def _product(factors: Sequence[Factor], block: Block) -> Floats:
    term = CodedTerm(tuple(factor.variable for factor in factors), factors)
    term.fill(columns := np.empty((len(block), term.width), order="F"), block)
    return columns


def _filled(like: Any, level: Level) -> Any:
    if isinstance(like, np.ndarray):
        return np.full(len(like), as_number(level) if isinstance(level, str) else level, dtype=float)
    return texts([level_name(level)]).take(from_numpy(np.zeros(len(like), dtype=np.int64)))
