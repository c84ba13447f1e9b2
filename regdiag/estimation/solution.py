"""A least-squares solution, and how it is read off the R factor of the columns."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.columns import Extent
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.absorb.effects import Explained
from regdiag.estimation.basis import ALIAS_TOLERANCE, Basis, Centred
from regdiag.estimation.levels import Mapped
from regdiag.numerics.arrays import Floats, Ints, lengths, side_by_side
from regdiag.numerics.r_factors import r_factor
from regdiag.numerics.rank import FACTORING_NOISE, Span, column_noise, coordinate_noise, span_of


class LinearPredictor(Struct, frozen=True, eq=False, dict=True):
    """A linear function, kept in centred form so that a large offset costs its residuals no digits."""

    columns: Centred
    level: float
    slopes: Floats
    target_effects: Explained | None = None
    """With absorbed effects the columns are demeaned, and this is what the effects explain of the target."""

    @property
    def coefficients(self) -> Floats:
        raw = self.columns.unshifted(self.slopes)
        raw[:1] += self.level
        return raw

    def values(self, block: Block) -> Floats:
        level = self.target_effects.values(block) if self.target_effects else self.level
        return level + self._centred_values(block)

    def residuals(self, target: Floats, block: Block) -> Floats:
        centred = self.target_effects.taken_from(target, block) if self.target_effects else target - self.level
        return centred - self._centred_values(block)

    @cached_property
    def _by_level(self) -> Mapped | None:
        return self.columns.levels.mapped(self.slopes) if self.columns.levels else None

    def _centred_values(self, block: Block) -> Floats:
        return self._by_level.rows(block) if self._by_level else self.columns(block) @ self.slopes


class Solution(Struct, frozen=True, eq=False):
    line: LinearPredictor
    basis: Basis
    spread: Extent
    """Of the raw columns."""
    r_factor: Floats
    """Of the weighted, centred columns, aliased ones too, and last the target."""
    ones: Floats
    """The weighted constant in the R factor's coordinates, and one more for what lies outside its span."""
    column_noise: Floats
    """How far off each column may be, as a length."""
    effects: Floats
    """The coordinates of the centred target."""
    constant: Floats | None
    """The coordinates of the constant, if the columns span it."""
    rss: float
    centred_tss: float
    raw_tss: float
    rounding: float
    """Residuals no longer than this are rounding noise."""
    weight_sum: float
    log_weight_sum: float
    within: Absorption | None = None
    """The absorbed effects. With them, the columns and the target here are the demeaned ones."""

    @property
    def rank(self) -> int:
        """With that of the absorbed effects."""
        return self.basis.rank + (self.within.rank if self.within else 0)

    @property
    def n(self) -> int:
        return self.spread.n

    @property
    def span_noise(self) -> float:
        """How far, for its length, a column in the span may seem to lie outside it."""
        return float(np.clip((self.column_noise @ np.abs(self.basis.whitener)).max(initial=0), FACTORING_NOISE, 1e-4))

    def span_beside_constant(self, columns: Ints) -> Span:
        """Of the constant and then these columns."""
        matrix = side_by_side(self.ones, np.pad(self.r_factor[:, columns], [(0, 1), (0, 0)]))
        return span_of(matrix, np.append(0, self.column_noise[columns]))


def solution_from_r_factor(
    factored: Floats,
    centred: Centred,
    level: float,
    spread: Extent,
    intercept: bool,
    log_weight_sum: float,
    least_noise: Floats | float,
    target_noise: float = 0.0,
) -> Solution:
    """`factored` has the weighted, centred columns, the target and, without an intercept, the constant."""
    width = len(centred.shift)
    ones = factored[:, 0 if intercept else -1]
    sizes = lengths(factored)
    raw_sizes = lengths(factored + np.outer(ones, np.append(centred.shift, [level] if intercept else [level, 0])))
    noise = column_noise(raw_sizes, sizes)
    noise[:width] = np.maximum(noise[:width], least_noise)
    noise[width] = max(noise[width], target_noise)
    alias_lengths = np.maximum(sizes[:width], 4 * least_noise / ALIAS_TOLERANCE)
    span = span_of(factored, noise[:width])
    roundings = noise[width:] + noise[:width] @ np.abs(span.coefficients)
    constant: Floats | None
    if intercept:
        constant = span.coordinates[:, 0]
    else:
        constant = span.effects[:, 1] if span.residual_lengths[1] <= roundings[1] else None
    aliased = np.flatnonzero(~span.kept)
    aliases = -span.whitener @ span.coordinates[:, aliased]
    aliases[aliased, np.arange(len(aliased))] = 1
    return Solution(
        LinearPredictor(centred, level, span.coefficients[:, 0]),
        Basis(
            centred,
            span.whitener,
            span.kept,
            aliases,
            alias_lengths[aliased],
            coordinate_noise(sizes[:width], span.whitener),
        ),
        spread,
        factored[: width + 1, : width + 1],
        np.concatenate([ones, np.zeros(width + 2 - len(ones))]),
        noise[:width],
        span.effects[:, 0],
        constant,
        rss=float(span.residual_lengths[0] ** 2),
        centred_tss=float(r_factor(side_by_side(ones, factored[:, width]))[1, 1] ** 2),
        raw_tss=float(raw_sizes[width] ** 2),
        rounding=float(roundings[0]),
        weight_sum=float(ones @ ones),
        log_weight_sum=log_weight_sum,
    )
