"""Array types, and the few array operations that every layer needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)

_PANEL = 96  # columns
_LONG_RUN = 6


def side_by_side(*parts: Floats) -> Floats:
    """Vectors and matrices joined into one new matrix, stored by column as LAPACK wants it."""
    matrices = [as_matrix(part) for part in parts]
    joined = np.empty((len(matrices[0]), sum(matrix.shape[1] for matrix in matrices)), order="F")
    return np.concatenate(matrices, axis=1, out=joined)


def as_matrix(values: Floats) -> Floats:
    return values[:, None] if values.ndim == 1 else values


def times(tall: Floats, small: Floats) -> Floats:
    """`tall @ small`, stored by column. A wide whitener is triangular, so its zeros are passed over."""
    if small.ndim == 1 or tall.ndim == 1 or small.shape[1] < 2 * _PANEL:
        return (small.T @ tall.T).T
    product = np.empty((small.shape[1], len(tall)))
    for start in range(0, len(product), _PANEL):
        panel = small[:, start : start + _PANEL]
        depth = np.flatnonzero(panel.any(axis=1)).max(initial=0) + 1
        np.matmul(panel[:depth].T, tall[:, :depth].T, out=product[start : start + _PANEL])
    return product.T


def cross(left: Floats, right: Floats) -> Floats:
    """`left.T @ right` for tall arrays. Where the result is small, `@` would not let other threads run."""
    return np.asarray(np.dot(left.T, right))


def lengths(matrix: Floats) -> Floats:
    """The Euclidean length of each column."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", matrix, matrix)))


def ratio(numerator: Floats | float, denominator: Floats | float) -> Floats:
    """A quotient that is NaN, without a warning, where the denominator is zero."""
    if np.count_nonzero(is_zero := np.equal(denominator, 0)):
        denominator = np.where(is_zero, np.nan, denominator)
    return np.asarray(np.divide(numerator, denominator))


def long_runs(values: NDArray[Any]) -> Ints | None:
    """Where each run of equal values starts, if they are long enough to be worth taking as one, as in a panel."""
    is_first = np.append(True, values[1:] != values[:-1])
    return np.flatnonzero(is_first) if _LONG_RUN * np.count_nonzero(is_first) <= len(values) else None
