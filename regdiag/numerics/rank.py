"""Least squares on a small matrix, leaving out the columns that the earlier ones explain.

A column is aliased when what is left of it, after the earlier columns, is no larger than the rounding noise in that
very combination of columns. No threshold depends on units, and an offset counts only for the digits that it uses up.
"""

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import EPSILON, Bools, Floats, lengths
from regdiag.numerics.r_factors import r_factor

# R and spreadsheets write 15 significant digits, which is up to 23 units in the last place.
INPUT_NOISE = 32 * EPSILON
FACTORING_NOISE = 512 * EPSILON
SINGLE_NOISE = 2.0**-22  # a 32-bit float that a few operations have rounded


def is_rounded(singles: Floats) -> Bools:
    """Which of these 32-bit values may have lost digits. Whole numbers up to 2^24 have not."""
    return np.asarray((singles > np.floor(singles)) | (np.isfinite(singles) & (np.abs(singles) > 2**24)))


def column_noise(raw_lengths: Floats, factored_lengths: Floats) -> Floats:
    """How far off each column may be, from its length as the user gave it and as it was factored."""
    return np.asarray(INPUT_NOISE * raw_lengths + FACTORING_NOISE * factored_lengths)


def coordinate_noise(column_lengths: Floats, whitener: Floats) -> float:
    """About how far rounding may have moved a row's orthonormal coordinates."""
    return EPSILON * float((column_lengths @ np.abs(whitener)).max(initial=1))


def leverage_noise(noise: float) -> float:
    """A leverage closer to 1 than this is 1, given the coordinates' noise."""
    return min(1e-6, 256 * noise)


class Span(Struct, frozen=True):
    """The space that some columns X span, and where some further columns Y stand to it."""

    kept: Bools
    whitener: Floats
    """X @ whitener has orthonormal columns, Q. The rows of aliased columns are zero."""
    coordinates: Floats
    """Q'[X Y]."""
    remainder: Floats
    """A matrix with the same Gram product as the residuals of Y."""

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    @property
    def effects(self) -> Floats:
        """Q'Y."""
        return self.coordinates[:, len(self.kept) :]

    @property
    def coefficients(self) -> Floats:
        """Of each column of Y on X."""
        return self.whitener @ self.effects

    @property
    def residual_lengths(self) -> Floats:
        return lengths(self.remainder)


def span_of(columns: Floats, noise: Floats) -> Span:
    """Factor `columns`, of which the first len(noise) are X and the rest Y."""
    width = len(noise)
    work = np.ascontiguousarray(r_factor(columns))
    inverse = np.zeros((width, width), order="F")
    kept = np.zeros(width, dtype=bool)
    kept_noise = np.zeros(width)
    rank = 0
    for j in range(width):
        on_earlier = inverse[:rank, :rank] @ work[:rank, j]
        if np.linalg.norm(work[rank : j + 1, j]) <= noise[j] + np.abs(on_earlier) @ kept_noise[:rank]:
            continue
        if rank < j:
            _reflect(work[rank : j + 1, j:])
        inverse[:rank, rank] = -on_earlier / work[rank, j]
        inverse[rank, rank] = 1 / work[rank, j]
        kept[j], kept_noise[rank] = True, noise[j]
        rank += 1
    whitener = np.zeros((width, rank))
    whitener[kept] = inverse[:rank, :rank]
    return Span(kept, whitener, work[:rank], work[rank:, width:])


def _reflect(rows: Floats) -> None:
    """Apply in place the Householder reflection that clears the first column below its top."""
    normal = rows[:, 0] / np.linalg.norm(rows[:, 0])
    normal[0] += np.copysign(1, normal[0])
    rows -= np.outer(normal, normal @ rows / abs(normal[0]))
    rows[1:, 0] = 0


def inverse_form(matrix: Floats, vector: Floats, *, floor: float = 0.0) -> float | None:
    """v'M⁻¹v for a covariance matrix M, or None if M is singular to rounding or has an eigenvalue below `floor`."""
    if not np.isfinite(matrix).all():
        return None
    values, vectors = np.linalg.eigh(matrix)
    if values[0] <= max(floor, 1e-13 * values[-1]):
        return None
    return float(((vectors.T @ vector) ** 2 / values).sum())
