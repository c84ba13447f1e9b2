"""Quadratic forms in many small matrices at once."""

import numpy as np

from regdiag.numerics.arrays import Floats, Ints

_WIDEST_ELIMINATED = 40


def inverse_forms(matrices: Floats, vectors: Floats, floor: float) -> tuple[Floats, Ints]:
    """v'M⁻v and the rank, for each of a stack of positive semidefinite M. A variance below `floor` counts as zero.

    Cholesky's elimination runs on all the matrices together, which for small ones beats calling LAPACK on each.
    """
    count, width = vectors.shape
    if width > _WIDEST_ELIMINATED:
        values, directions = np.linalg.eigh(matrices)
        return _forms(np.einsum("ci,cij->jc", vectors, directions), values.T, floor)
    work = np.empty((width, width + 1, count))
    work[:, :-1], work[:, -1] = matrices.transpose(1, 2, 0), vectors.T
    everyone = np.arange(count)
    pivots, parts = np.empty((2, width, count))
    for step in range(width):
        # The largest pivot first, or rounding error in a small one would pass for a further direction.
        chosen = np.einsum("iic->ic", work[:, :-1]).argmax(axis=0)
        row = np.ascontiguousarray(work[chosen, :, everyone].T)
        pivots[step], parts[step] = row[chosen, everyone], row[-1]
        work -= (row[:-1] / np.where(pivots[step] > floor, pivots[step], np.inf))[:, None] * row
    return _forms(parts, pivots, floor)


def _forms(parts: Floats, variances: Floats, floor: float) -> tuple[Floats, Ints]:
    is_live = variances > floor
    return (parts**2 / np.where(is_live, variances, np.inf)).sum(axis=0), is_live.sum(axis=0)
