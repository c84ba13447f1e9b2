"""The estimated effects of some columns, and what is left of the columns without them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.effects import EffectLevels
from regdiag.engine.groups import code_maxima, code_sums
from regdiag.engine.plans import Plan, all_of, together
from regdiag.estimation.basis import Values, Weighting
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Floats, Ints, as_matrix, side_by_side
from regdiag.sources.frame import Field


class Dummies(Struct, frozen=True):
    """One absorbed term without its labels, which no scan needs."""

    field: Field
    count: int
    columns: tuple[Field, ...]

    @classmethod
    def of(cls, levels: EffectLevels) -> "Dummies":
        return cls(levels.field, levels.count, levels.columns)

    @property
    def label(self) -> str:
        return ":".join(column.name for column in self.columns)

    def codes(self, block: Block) -> Ints:
        """Each row's level. In new rows it is -1 where that is unknown."""
        return np.asarray(block.frame.columns[self.field])

    def entries(self, block: Block) -> Floats | float:
        """What each row has in its level's column."""
        return 1.0

    def times(self, rows: Floats, block: Block) -> Floats:
        """Each row of a matrix times its entry."""
        return rows


class Slopes(Dummies, frozen=True, eq=False):  # under other weights the same term has other centres
    """A term's dummies times a number, which is centred in each level so that a large offset costs no digits."""

    variable: Node
    centres: Floats

    @property
    def label(self) -> str:
        return f"{super().label}[{self.variable.text}]"

    def entries(self, block: Block) -> Floats:
        return np.asarray(block.remember(self, lambda: block.values(self.variable) - self.centres[self.codes(block)]))

    def times(self, rows: Floats, block: Block) -> Floats:
        return rows * self.entries(block)[:, None]


def centred_slopes(levels: EffectLevels, variable: Node, weighting: Weighting) -> Plan[Slopes]:
    """In a level where the number does not vary, the entries are exactly zero."""
    term = Dummies.of(levels)
    (sums,), ends = yield from together(
        level_sums([term], lambda block: side_by_side(np.ones(len(block)), block.values(variable)), weighting),
        code_maxima(term.codes, lambda block: np.outer(block.values(variable), [-1, 1]), term.count),
    )
    means = np.clip(sums[:, 1] * reciprocal(sums[:, 0]), -ends[:, 0], ends[:, 1])
    return Slopes(term.field, term.count, term.columns, variable, np.where(sums[:, 0] > 0, means, 0))


class Effects(Struct, frozen=True, eq=False):
    """What the dummies explain of each column: its shift, plus its effect in each of the row's levels."""

    terms: Sequence[Dummies]
    shift: Floats
    tables: Sequence[Floats]
    """For each term, a row for each level."""

    def summed(self, block: Block) -> Floats:
        """Without the shift."""
        return block.remember(self, lambda: sum_over_terms(self.terms, self.tables, block))


class Explained(Struct, frozen=True, eq=False):
    """The effects of one of the columns, or of a run of them."""

    effects: Effects
    columns: slice | int

    def values(self, block: Block) -> Floats:
        return np.asarray(self.effects.shift[self.columns] + self.effects.summed(block)[:, self.columns])

    def taken_from(self, values: Floats, block: Block) -> Floats:
        """The shift goes first, so that a large offset costs no digits."""
        left = np.subtract(values, self.effects.shift[self.columns], order="F")
        # Transposed, numpy runs down the long side, which is several times as fast.
        np.subtract(left.T, self.effects.summed(block)[:, self.columns].T, out=left.T)
        return np.asarray(left)


class Within(Struct, frozen=True, eq=False):
    """Columns less their effects. They are not weighted."""

    raw: Values
    explained: Explained

    def __call__(self, block: Block) -> Floats:
        return block.remember(self, lambda: self.explained.taken_from(as_matrix(self.raw(block)), block))


def sum_over_terms(terms: Sequence[Dummies], tables: Sequence[Floats], block: Block) -> Floats:
    """Each row's entries in the tables, added up."""
    total = terms[0].times(tables[0].take(terms[0].codes(block), axis=0), block)
    for term, table in zip(terms[1:], tables[1:], strict=True):
        total += term.times(table.take(term.codes(block), axis=0), block)
    return total


def level_sums(terms: Sequence[Dummies], columns: Values, weighting: Weighting) -> Plan[list[Floats]]:
    """D'Wz: for each term, a row for each level."""

    def products(block: Block) -> Floats:
        values = as_matrix(columns(block))
        return values * weighting(block)[:, None] if weighting else values

    def entered(term: Dummies, block: Block) -> Floats:
        return term.times(block.remember(products, lambda: products(block)), block)

    return all_of([code_sums(term.codes, partial(entered, term), term.count) for term in terms])


def reciprocal(weights: Floats) -> Floats:
    """Zero for a level without weight."""
    return 1 / np.where(weights > 0, weights, np.inf)
