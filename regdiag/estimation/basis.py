"""Orthonormal coordinates for a model's columns. Covariances and tests are worked out in these, where nothing is
ill-conditioned, and only the last step goes back to the user's units."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.columns import Extent
from regdiag.engine.plans import Plan, total
from regdiag.errors import Undefined
from regdiag.estimation.levels import Levels, Mapped
from regdiag.numerics.arrays import Bools, Floats, cross, lengths, times
from regdiag.numerics.rank import INPUT_NOISE

Values: TypeAlias = Callable[[Block], Floats]
"""A vector or a matrix with one row for each row of the block."""

Weighting: TypeAlias = Values | None

ALIAS_TOLERANCE = 1e-8
_SMALLEST, _LARGEST = 1e-140, 1e140  # squares must neither underflow nor overflow


def require_moderate(spread: Extent) -> None:
    """Refuse columns that are too large or too small to square."""
    sizes = np.maximum(-spread.low, spread.high)
    if not (((sizes >= _SMALLEST) | (sizes == 0)) & (sizes <= _LARGEST)).all():
        raise Undefined(f"a column's size is outside {_SMALLEST:g} to {_LARGEST:g}; rescale it")


def row_weights(weighting: Weighting, block: Block) -> Floats:
    return weighting(block) if weighting else np.ones(len(block))


def constant_column(block: Block) -> Floats:
    return np.ones((len(block), 1))


def weighted(values: Floats, weighting: Weighting, block: Block) -> Floats:
    """Rows times √w."""
    if weighting is None:
        return values
    roots = block.remember(("roots", weighting), lambda: np.sqrt(weighting(block)))
    return np.asarray(values * (roots if values.ndim == 1 else roots[:, None]))


class Effects(Protocol):
    def taken_from(self, values: Floats, block: Block) -> Floats: ...


class Centred(Struct, frozen=True, eq=False):
    """Columns less a shift, which is zero unless the first column is the constant and can make up for it."""

    raw: Values
    shift: Floats
    levels: Levels | None = None
    explained: Effects | None = None
    """Absorbed effects, which are taken out in place of the shift."""

    def __call__(self, block: Block) -> Floats:
        if explained := self.explained:
            return block.remember(self, lambda: explained.taken_from(self.raw(block), block))
        return block.remember(self, lambda: self.raw(block) - self.shift if self.shift.any() else self.raw(block))

    def summed(self, weights: Floats, block: Block) -> Floats:
        """`weights`, or each row of them, times the columns."""
        if not (levels := self.levels):
            return np.asarray(weights @ self(block))
        sums = (levels.split.sums(block, weights.T).T @ levels.means).reshape(*weights.shape[:-1], -1)
        sums[..., levels.split.others] += weights @ levels.deviations(block)
        return np.asarray(sums)

    def of(self, raw: Values) -> "Centred":
        """The same centring of other columns."""
        return Centred(raw, self.shift, explained=self.explained)

    def unshifted(self, slopes: Floats) -> Floats:
        """The coefficients on the raw columns that do what `slopes` do on the centred ones."""
        raw = slopes.copy()
        raw[:1] -= self.shift @ slopes
        return raw


class Basis(Struct, frozen=True, eq=False, dict=True):
    columns: Centred
    whitener: Floats
    """Centred, weighted columns times this are orthonormal. The rows of aliased columns are zero."""
    kept: Bools
    aliases: Floats
    """For each aliased column, the combination of centred columns that is zero in every row used."""
    alias_lengths: Floats
    """A row keeps a relation if it is off by no more than its share of ALIAS_TOLERANCE times this."""
    noise: float
    """About how far rounding may have moved a coordinate."""
    least_length: float = 0.0
    """Under absorbed effects, the coordinate that the constant would have."""

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    @property
    def to_coefficients(self) -> Floats:
        """Turns a step in these coordinates into a change of the coefficients."""
        return self.columns.unshifted(self.whitener)

    def coordinates(self, block: Block) -> Floats:
        """Unweighted."""
        mapped = self.by_level
        return block.remember(self, lambda: mapped.rows(block) if mapped else times(self.columns(block), self.whitener))

    def squared_lengths(self, block: Block) -> Floats:
        """Of each row's coordinates: x'(X'WX)⁻¹x."""

        def compute() -> Floats:
            if self.by_level:
                return self.by_level.squared_lengths(block)
            return np.asarray(np.einsum("ij,ij->i", self.coordinates(block), self.coordinates(block)))

        return block.remember((self, "squared lengths"), compute)

    def gram(self, weights: Values) -> Plan[Floats]:
        """Of the coordinates, under weights that may be negative."""
        if mapped := self.by_level:
            return mapped.gram_from((yield from total(lambda block: mapped.gram_sums(block, weights(block)))))
        return (
            yield from total(
                lambda block: cross(self.coordinates(block) * weights(block)[:, None], self.coordinates(block))
            )
        )

    def products(self, values: Values) -> Plan[Floats]:
        """The coordinates' transpose times a matrix. A factor of many levels costs no more than one column."""
        if mapped := self.by_level:
            return mapped.transposed((yield from total(lambda block: mapped.products(block, values(block)))))
        return (yield from total(lambda block: cross(self.coordinates(block), values(block))))

    @cached_property
    def by_level(self) -> Mapped | None:
        return self.columns.levels.mapped(self.whitener) if self.columns.levels else None

    def is_estimable(self, block: Block) -> Bools:
        """Whether each row keeps the relations that made columns aliased."""
        if not self.aliases.size:
            return np.ones(len(block), dtype=bool)
        centred, sizes = self.columns(block), np.abs(self.aliases)
        reach = lengths(self.coordinates(block).T) + self.least_length
        scale = np.abs(centred) @ sizes + np.outer(reach, self.alias_lengths)
        tolerance = ALIAS_TOLERANCE * scale + 4 * INPUT_NOISE * np.abs(self.columns.raw(block)) @ sizes
        return np.asarray((np.abs(centred @ self.aliases) <= tolerance).all(axis=1))

    def to_json(self) -> dict[str, Any]:
        return {
            "shift": self.columns.shift,
            "whitener": self.whitener,
            "kept": self.kept,
            "aliases": self.aliases.T,
            "alias_lengths": self.alias_lengths,
            **({"least_length": self.least_length} if self.least_length else {}),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], raw: Values, explained: Effects | None = None) -> Self:
        shift = np.array(saved["shift"], dtype=float)
        whitener = np.array(saved["whitener"], dtype=float).reshape(len(shift), -1)
        aliases = np.array(saved["aliases"], dtype=float).reshape(-1, len(shift)).T
        alias_lengths = np.array(saved["alias_lengths"], dtype=float).reshape(aliases.shape[1])
        kept = np.array(saved["kept"], dtype=bool).reshape(len(shift))
        columns = Centred(raw, shift, explained=explained)
        return cls(columns, whitener, kept, aliases, alias_lengths, 0.0, float(saved.get("least_length", 0)))
