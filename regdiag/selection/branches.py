"""Batches of partly decided models.

A branch holds the R factor of the undecided columns and the target, after the columns taken so far. Taking the next
term strikes out its rows and columns; skipping it strikes out the columns and rotates the rows into the rest. Only
rotations are used, so nearly collinear columns keep their digits. The last axis of every array is the batch.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.records import replace
from regdiag.selection.folds import Fold
from regdiag.selection.problem import ReducedProblem


class Branches(Struct, frozen=True):
    chosen: Bools
    """Term × batch."""
    rank: Ints
    r_factors: Floats
    """Row × column × (all the rows, then each fold's training rows) × batch."""
    noise: Floats
    """Column × R factor × batch. It has no columns where none can be aliased."""
    held_out: Floats
    """Row × column × fold × batch: the R factor of the errors with which the taken columns predict the others."""
    probes: Floats
    """Contrast × column × batch: minus the contrast of each column's coefficients on the taken ones."""
    spreads: Floats
    """Contrast × batch: its variance over the error variance."""

    @classmethod
    def root(cls, terms: int, order: Ints, problem: ReducedProblem, folds: Sequence[Fold], contrasts: Floats) -> Self:
        """`order` lists the columns as they are to be decided."""
        whole = problem.whole
        fitted = [whole, *(fold.training for fold in folds)]
        matrices = np.array([*(factored.r_factor for factored in fitted), *(fold.held_out for fold in folds)])
        reordered = _factor(np.moveaxis(matrices, 0, -1)[:, np.append(order, -1), :, None])
        noise = whole.noise[:0] if all(factored.is_independent for factored in fitted) else whole.noise[order]
        return cls(
            np.zeros((terms, 1), dtype=bool),
            np.full(1, problem.absorbed_rank),
            reordered[:, :, : len(fitted)],
            np.tile(noise[:, None, None], (1, len(fitted), 1)),
            reordered[:, :, len(fitted) :],
            np.pad(contrasts[:, order], [(0, 0), (0, 1)])[..., None],
            np.zeros((len(contrasts), 1)),
        )

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        return cls(*(np.concatenate(arrays, -1) for arrays in zip(*(batch._arrays for batch in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.rank)

    def __getitem__(self, places: Ints | slice) -> Self:
        if isinstance(places, slice):
            return type(self)(*(array[..., places] for array in self._arrays))
        return type(self)(*(array.take(places, axis=-1) for array in self._arrays))

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.chosen, self.rank, self.r_factors, self.noise, self.held_out, self.probes, self.spreads

    def where(self, wanted: Bools) -> Self:
        return self if wanted.all() else self[np.flatnonzero(wanted)]

    @property
    def cells(self) -> int:
        """The numbers in one branch."""
        return sum(math.prod(array.shape[:-1]) for array in (self.r_factors, self.held_out, self.probes))

    @property
    def least_rss(self) -> Floats:
        """With every undecided column taken."""
        return np.asarray(self.r_factors[-1, -1, 0] ** 2)

    @property
    def rss(self) -> Floats:
        """With no further column taken."""
        return np.asarray(np.einsum("ij,ij->j", self.r_factors[:, -1, 0], self.r_factors[:, -1, 0]))

    @property
    def rss_by_further_columns(self) -> Floats:
        """With the next 0, 1, 2, … columns taken."""
        return np.cumsum(self.r_factors[::-1, -1, 0] ** 2, axis=0)[::-1]

    @property
    def held_out_squares(self) -> Floats:
        return np.asarray((self.held_out[:, -1] ** 2).sum(axis=(0, 1)))

    @property
    def estimates(self) -> Floats:
        """Of the contrasts."""
        return -self.probes[:, -1]

    def skipping(self, width: int) -> Self:
        return replace(
            self,
            r_factors=_absorb(self.r_factors[:width, width:], self.r_factors[width:, width:]),
            noise=self.noise[width:],
            held_out=_absorb(self.held_out[:width, width:], self.held_out[width:, width:]),
            probes=self.probes[:, width:],
        )

    def taking(self, terms: list[int], width: int) -> Self:
        """A branch ends here if some fold's training rows lack the rank that all the rows have."""
        chosen = self.chosen.copy()
        chosen[terms] = True
        r_factors, noise, rank, probes, spreads = self.r_factors, self.noise, self.rank, self.probes, self.spreads
        errors = self.held_out[:width]
        is_sound = np.ones(len(self), dtype=bool)
        for _ in range(width):
            pivots, row, r_factors = r_factors[0, 0], r_factors[0, 1:], r_factors[1:, 1:]
            rank = rank + 1
            if len(noise):
                is_noise = np.abs(pivots) <= noise[0]
                aliased = is_noise[0]
                is_sound &= aliased | ~is_noise.any(axis=0)
                rank, pivots = rank - aliased, np.where(is_noise | aliased, np.inf, pivots)
                noise = noise[1:] + np.abs(row[:-1] / pivots) * noise[0]
                if aliased.any():
                    r_factors = _absorb(row[None] * aliased, r_factors)
            errors = errors[:, 1:] - errors[:, :1] / pivots[1:] * row[:, 1:]
            steps = probes[:, 0] / pivots[0]
            probes, spreads = probes[:, 1:] - steps[:, None] * row[:, 0], spreads + steps**2
        held_out = _absorb(errors, self.held_out[width:, width:])
        return type(self)(chosen, rank, r_factors, noise, held_out, probes, spreads).where(is_sound)


def _absorb(rows: Floats, r_factors: Floats) -> Floats:
    """The R factors of these rows stacked on these R factors. Both are batched along their later axes."""
    if not r_factors.size:
        return r_factors
    size, batch = len(r_factors), r_factors[0, 0].size
    # Rough nanoseconds: numpy pays for each rotation, and LAPACK for each matrix.
    if batch * (2_000 + 15 * size**2 + size**3 / 3) < len(rows) * size * (12_000 + 4 * size * batch):
        return _factor(np.concatenate([rows, r_factors]))
    for row in rows:
        r_factors = _rotate_in(row, r_factors)
    return r_factors


def _factor(matrices: Floats) -> Floats:
    r_factors = np.asarray(np.linalg.qr(np.moveaxis(matrices, (0, 1), (-2, -1)), mode="r"))
    return np.moveaxis(r_factors, (-2, -1), (0, 1))


def _rotate_in(row: Floats, r_factors: Floats) -> Floats:
    """Givens' rotations."""
    rotated = np.zeros(r_factors.shape)
    for i in range(len(r_factors)):
        pivot, rest = r_factors[i, i], r_factors[i, i + 1 :]
        length = np.sqrt(pivot * pivot + row[0] * row[0], out=rotated[i, i])
        if len(rest):
            is_zero = length == 0
            cosine, sine = (pivot + is_zero) / (length + is_zero), row[0] / (length + is_zero)
            np.add(cosine * rest, sine * row[1:], out=rotated[i, i + 1 :])
            row = cosine * row[1:] - sine * rest
    return rotated
