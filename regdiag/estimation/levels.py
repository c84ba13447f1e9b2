"""A short cut for a model with a categorical term of many levels, such as firm effects.

Within a level the term's columns are constant, so each row is its level's mean plus a deviation in the few other
columns. The work then grows with those columns, and not with the square of the levels. The results are the same.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.layout import Factor, Layout
from regdiag.engine.columns import Extent, extent, factor
from regdiag.engine.groups import sums_by_code
from regdiag.engine.plans import Plan, together, total
from regdiag.numerics.arrays import Floats, Ints, ratio, side_by_side, times
from regdiag.numerics.r_factors import r_factor

_LEAST_LEVELS = 50
_LEAST_BESIDE_FEW = 20  # where the other columns are at most half as many

_Values: TypeAlias = Callable[[Block], Floats]


class Split(Struct, frozen=True, eq=False, dict=True):
    """A layout as the indicators of one factor, and the rest."""

    factor: Factor
    indicators: slice
    rest: Layout

    @classmethod
    def of(cls, layout: Layout) -> Self | None:
        terms = [term for term in layout.terms if term.is_categorical and len(term.factors) == 1]
        widest = max(terms, key=lambda term: term.width, default=None)
        if widest is None or not layout.intercept:
            return None
        if widest.width < min(_LEAST_LEVELS, max(_LEAST_BESIDE_FEW, 2 * (layout.width - widest.width))):
            return None
        rest = Layout(True, [term for term in layout.terms if term is not widest])
        return cls(widest.factors[0], layout.slices[layout.terms.index(widest)], rest)

    @cached_property
    def others(self) -> Ints:
        """Where the rest's columns stand in the whole layout."""
        return np.delete(np.arange(self.rest.width + len(self.factor.suffixes)), self.indicators)

    def sums(self, block: Block, values: Floats) -> Floats:
        """A row for each level."""
        return sums_by_code(self.factor.codes(block), values, len(self.factor.levels))

    def whole(self, rest: Floats, indicators: Floats) -> Floats:
        """Vectors or rows for the two parts, joined in the layout's order."""
        start = self.indicators.start
        return np.concatenate([rest[..., :start], indicators, rest[..., start:]], axis=-1)

    def extent(self) -> Plan[Extent]:
        counting = total(lambda block: np.bincount(self.factor.codes(block), minlength=len(self.factor.levels)))
        rest, by_level = yield from together(extent(self.rest.matrix), counting)
        counts = by_level[1:].astype(float)
        low, high = self.whole(rest.low, 1.0 * (counts == rest.n)), self.whole(rest.high, 1.0 * (counts > 0))
        return Extent(rest.n, self.whole(rest.sums, counts), low, high)


class Levels(Struct, frozen=True, eq=False, dict=True):
    split: Split
    shift: Floats
    means: Floats
    """For each level, the weighted mean of the whole layout's centred columns."""

    @cached_property
    def _rest_means(self) -> Floats:
        """By column, as the rows are."""
        return np.ascontiguousarray(self.means[:, self.split.others].T)

    def deviations(self, block: Block) -> Floats:
        """Of the rest's columns from their level's means."""

        def compute() -> Floats:
            centred = self.split.rest.matrix(block) - self.shift[self.split.others]
            centred -= self._rest_means.take(self.split.factor.codes(block), axis=1).T
            return centred

        return block.remember(self, compute)

    def mapped(self, matrix: Floats) -> "Mapped":
        """The centred columns times `matrix`."""
        return Mapped(self, self.means @ matrix, matrix[self.split.others])


class Mapped(Struct, frozen=True, eq=False, dict=True):
    """A tall matrix whose every row is its level's row of `between`, plus its deviations times `within`."""

    levels: Levels
    between: Floats
    within: Floats

    def rows(self, block: Block) -> Floats:
        rows = self.between.take(self.levels.split.factor.codes(block), axis=0)
        rows += self.levels.deviations(block) @ self.within
        return rows

    def products(self, block: Block, values: Floats) -> Floats:
        """The values' sums by level and their products with the deviations. Totals of these go to `transposed`."""
        return np.vstack([self.levels.split.sums(block, values), self.levels.deviations(block).T @ values])

    def transposed(self, products: Floats) -> Floats:
        """This matrix's transpose times the values whose `products` those are."""
        return np.vstack([self.between, self.within]).T @ products

    @cached_property
    def _products(self) -> tuple[Floats, Floats, Floats]:
        """`within` is taken through its R factor, since squaring it would square its condition number."""
        squares = np.einsum("ij,ij->i", self.between, self.between)
        return squares, self.between @ self.within.T, r_factor(self.within.T).T

    def squared_lengths(self, block: Block) -> Floats:
        codes, deviations = self.levels.split.factor.codes(block), self.levels.deviations(block)
        squares, crossed, root = self._products
        within = times(deviations, root)
        twice = 2 * np.einsum("ij,ij->i", crossed.take(codes, axis=0), deviations)
        return np.asarray(squares.take(codes) + np.einsum("ij,ij->i", within, within) + twice)

    def gram(self, multipliers: _Values) -> Plan[Floats]:
        """Of the rows, each times its multiplier."""
        return self.gram_from((yield from total(lambda block: self.gram_sums(block, multipliers(block) ** 2))))

    @cached_property
    def _within_factors(self) -> tuple[Floats, Floats]:
        return np.linalg.qr(self.within.T)

    def gram_sums(self, block: Block, weights: Floats) -> Floats:
        """Totals of these go to `gram_from`. The weights may be negative."""
        within = block.remember(
            (self, "within"), lambda: times(self.levels.deviations(block), self._within_factors[1].T)
        )
        both = side_by_side(np.ones(len(block)), within) * weights[:, None]
        return np.vstack([self.levels.split.sums(block, both), within.T @ both])

    def gram_from(self, sums: Floats) -> Floats:
        by_level, inside = np.split(sums, [len(self.between)])
        directions = self._within_factors[0]
        half = (self.between.T @ by_level[:, 1:] + directions @ inside[:, 1:] / 2) @ directions.T
        return np.asarray((self.between.T * by_level[:, 0]) @ self.between + half + half.T)


def factor_by_level(
    split: Split, shift: Floats, target: _Values, weights: _Values | None
) -> Plan[tuple[Floats, Levels]]:
    """The R factor of the weighted, centred columns and the target: that of the deviations, stacked on the means."""
    rest_shift = shift[split.others]

    def columns(block: Block) -> Floats:
        return side_by_side(split.rest.matrix(block) - rest_shift, target(block))

    def weights_of(block: Block) -> Floats:
        return weights(block)[:, None] if weights else np.ones((len(block), 1))

    def deviations(block: Block) -> Floats:
        return np.asarray(columns(block) - means.T.take(split.factor.codes(block), axis=1).T)

    sums = yield from total(lambda block: split.sums(block, columns(block) * weights_of(block)))
    means = np.nan_to_num(ratio(sums, sums[:, :1]))
    # A long sum drifts, and in a column that is constant within levels the drift would pass for variation.
    drift = yield from total(lambda block: split.sums(block, deviations(block) * weights_of(block)))
    means = means + np.nan_to_num(ratio(drift, sums[:, :1]))
    within = yield from factor(lambda block: deviations(block) * np.sqrt(weights_of(block)))
    whole_means = split.whole(means, np.eye(len(means))[:, 1:] - shift[split.indicators])
    whole_within = split.whole(within, np.zeros((len(within), len(means) - 1)))
    stacked = np.vstack([whole_means * np.sqrt(sums[:, :1]), whole_within])
    return r_factor(stacked), Levels(split, shift, whole_means[:, :-1])
