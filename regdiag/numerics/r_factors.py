"""Triangular factors. The R of a matrix's QR has the same column lengths and angles, so it can stand in for it."""

import numpy as np

from regdiag.numerics.arrays import Floats

_PANEL = 32
_SMALL = 100_000  # cells; below this, loading scipy.linalg would cost more than it saves


def r_factor(matrix: Floats, *, overwrite: bool = False) -> Floats:
    """The square R of Householder's QR."""
    rows, width = matrix.shape
    square = np.zeros((width, width), order="F")
    if rows == width and not np.tril(matrix, -1).any():
        square[:] = matrix
    elif 0 < matrix.size < _SMALL:
        square[: min(rows, width)] = np.linalg.qr(matrix, mode="r")
    elif matrix.size:
        from scipy.linalg import lapack  # unlike numpy's qr, it lets other threads run

        packed = lapack.dgeqrf(matrix, lwork=2 * _PANEL * width, overwrite_a=overwrite)[0]
        square[: min(rows, width)] = np.triu(packed[:width])
    return square


def merge_r_factors(upper: Floats, lower: Floats) -> Floats:
    """The R factor of two matrices stacked, from their R factors."""
    from scipy.linalg import lapack

    width = len(upper)
    return np.asarray(lapack.dtpqrt(width, min(width, _PANEL), upper, lower)[0]) if width else upper


def r_factor_from_gram(gram: Floats, worst_condition: float = 1e5) -> Floats | None:
    """The R factor from X'X, or None where squaring the condition number would cost digits that matter."""
    scale = np.sqrt(np.diag(gram))
    if not (np.isfinite(gram).all() and scale.all()):
        return None
    scaled = gram / scale / scale[:, None]
    eigenvalues = np.linalg.eigvalsh(scaled)
    if eigenvalues[0] * worst_condition < eigenvalues[-1]:
        return None
    return np.asarray(np.linalg.cholesky(scaled).T * scale)
