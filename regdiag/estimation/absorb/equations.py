"""The normal equations of the dummies, D'WD a = D'Wz.

The largest term's block is diagonal, and is eliminated. What is left for the other terms is inverted if it is small,
and otherwise solved by conjugate gradients: on the table of cells if that fits in memory, or else by a pass a step.
"""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Struct
from scipy import sparse
from scipy.linalg import lapack

from regdiag.engine.idle_threads import on_idle_threads
from regdiag.engine.plans import Plan, known
from regdiag.errors import UserError
from regdiag.estimation.absorb.effects import reciprocal
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints

_MOST_INVERTED = 2_000
_MOST_WORK = 3e10  # multiplications at the speed of a dense product: about a second
_SPARSE_COST = 20
_CHUNK_CELLS = 1 << 20
_BAND_CELLS, _MOST_BANDS = 1 << 17, 16
_CELLS_FOR_A_LEVEL = 8  # in a band, since each adds to every level of the rest
_SINGULAR = 1e-11
_FLAT = 1e-15
_MOST_STEPS = 50_000


class _Band(NamedTuple):
    """A run of the largest term's levels."""

    cross: sparse.csr_array
    transposed: sparse.csc_array
    reciprocals: Floats

    @classmethod
    def of(cls, cross: sparse.csr_array, reciprocals: Floats, rows: slice) -> Self:
        """As views, where scipy's slices and constructors would copy the table."""
        edges, shape = cross.indptr[rows.start : rows.stop + 1], (rows.stop - rows.start, cross.shape[1])
        cells, starts = slice(edges[0], edges[-1]), edges - edges[0]
        tables = sparse.csr_array(shape), sparse.csc_array(shape[::-1])
        for table in tables:
            table.data, table.indices, table.indptr = cross.data[cells], cross.indices[cells], starts
        return cls(tables[0], tables[1], reciprocals[rows, None])


class LevelCells(Struct, frozen=True, eq=False, dict=True):
    """D'WD in blocks. The levels of all the terms but the largest are numbered through, and called the rest."""

    weights: Floats
    """Of the largest term's levels."""
    cross: sparse.csr_array
    """The weight that each of those shares with each level of the rest."""
    rest: sparse.csr_array

    @cached_property
    def _reciprocals(self) -> Floats:
        return reciprocal(self.weights)

    def cross_times(self, columns: Floats) -> Plan[Floats]:
        return known(self.cross @ columns)

    def transposed_times(self, columns: Floats) -> Plan[Floats]:
        return known(self.cross.T @ columns)

    def reduced_times(self, columns: Floats) -> Plan[Floats]:
        """The reduced matrix times these."""

        def explained(band: _Band) -> Floats:
            means = band.cross @ columns
            means *= band.reciprocals
            return np.asarray(band.transposed @ means)

        return known(self.rest @ columns - sum(on_idle_threads(explained, self._bands)))

    @cached_property
    def _bands(self) -> list[_Band]:
        """To share among threads."""
        levels, size = self.cross.shape
        count = max(1, min(_MOST_BANDS, self.cross.nnz // max(_BAND_CELLS, _CELLS_FOR_A_LEVEL * size)))
        runs = [slice(levels * band // count, levels * (band + 1) // count) for band in range(count)]
        return [_Band.of(self.cross, self._reciprocals, rows) for rows in runs]

    def reduced_diagonal(self) -> Floats:
        """Raised a little, as it is mere rounding for a level that shares no rows with another of its term."""
        return np.asarray(1.001 * self.rest.diagonal() - self._reciprocals @ self.cross.power(2))

    def can_invert(self, budget: int) -> bool:
        levels, size = self.cross.shape
        work = size * min(levels * size, _SPARSE_COST * self.cross.nnz + levels)
        return bool(size <= _MOST_INVERTED and work <= _MOST_WORK and 64 * size**2 <= max(budget, 64 << 20))

    def shares(self) -> Iterator[tuple[slice, sparse.csr_array, Any]]:
        """Runs of rows of `cross` over their weights, and each again in the form that multiplies faster."""
        levels, size = self.cross.shape
        for start in range(0, levels, step := max(1, _CHUNK_CELLS // size)):
            rows = slice(start, start + step)
            shares = self.cross[rows]
            shares.data = shares.data * np.repeat(self._reciprocals[rows], np.diff(shares.indptr))
            yield rows, shares, shares.toarray() if _SPARSE_COST * shares.nnz > np.prod(shares.shape) else shares


class Inverse(Struct, frozen=True, eq=False, weakref=True):
    """A generalised inverse G of the reduced matrix, and its products with each level's shares b."""

    cross: sparse.csr_array
    matrix: Floats
    squares: Floats
    """b'Gb."""
    crossed: sparse.csr_array
    """Gb, at the cells that have rows."""

    @classmethod
    def of(cls, cells: LevelCells) -> Self:
        parts = (shares.T @ (shares * cells.weights[rows, None]) for rows, _, shares in cells.shares())
        reduced = cells.rest - sum(parts)  # it stays sparse for as long as the parts are
        reduced = reduced.toarray() if sparse.issparse(reduced) else reduced
        matrix = _generalised_inverse(reduced, np.sqrt(reciprocal(cells.rest.diagonal())))
        squares, crossed = [], []
        for _, pattern, shares in cells.shares():
            places = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
            crossed.append((shares @ matrix)[places, pattern.indices])
            squares.append(np.bincount(places, crossed[-1] * pattern.data, pattern.shape[0]))
        table = sparse.csr_array((np.concatenate(crossed), cells.cross.indices, cells.cross.indptr), cells.cross.shape)
        return cls(cells.cross, matrix, np.concatenate(squares), table)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(np.diag(self.matrix)))

    def squared_lengths(self, largest: Ints, rest: list[Ints], entries: list[Floats | float]) -> Floats:
        """(d - b)'G(d - b) for fitted rows, where d is a row's dummies of the rest, with these entries."""
        terms = list(zip(rest, entries, strict=True))
        own = sum(self.matrix[one, other] * first * second for one, first in terms for other, second in terms)
        crossed = sum(self.crossed[largest, codes] * entry for codes, entry in terms)
        return np.asarray(own + self.squares[largest] - 2 * crossed)


_in_use: WeakValueDictionary[bytes, Inverse] = WeakValueDictionary()


def inverse_of(cells: LevelCells) -> Inverse:
    """Models that differ only in their formulas, as cures do, share one."""
    digest = hashlib.sha256()
    for table in (cells.cross, cells.rest):
        for part in (np.array(table.shape), table.indptr, table.indices, table.data):
            digest.update(part.tobytes())
    digest.update(cells.weights.tobytes())
    return _in_use.get(key := digest.digest()) or _in_use.setdefault(key, Inverse.of(cells))


def _generalised_inverse(reduced: Floats, scales: Floats) -> Floats:
    """By Cholesky's factor with pivoting. The levels that it leaves for last have effects of zero."""
    factor, pivots, rank, _ = lapack.dpstrf((reduced * scales * scales[:, None]).T, tol=_SINGULAR, overwrite_a=True)
    kept = pivots[: np.count_nonzero(np.diag(factor)[:rank] ** 2 > _SINGULAR)] - 1
    inverse = np.zeros(reduced.shape)
    if len(kept):
        upper = lapack.dpotri(factor[: len(kept), : len(kept)])[0]
        inverse[np.ix_(kept, kept)] = np.where(np.tri(len(kept), dtype=bool), upper.T, upper)
    inverse *= scales
    inverse *= scales[:, None]
    return inverse


def conjugate_gradients(
    times: Callable[[Floats], Plan[Floats]],
    sums: Floats,
    diagonal: Floats,
    tolerances: Floats,
    most_steps: int = _MOST_STEPS,
) -> Plan[Floats]:
    """Solve for each column of `sums`, until its residual, scaled by the diagonal, is shorter than its tolerance."""
    scaling = reciprocal(diagonal)[:, None]
    solution, residuals = np.zeros(sums.shape), np.array(sums, order="C")
    direction = residuals * scaling
    squares = _dots(residuals, direction)
    is_moving = squares > tolerances**2
    for _ in range(most_steps):
        if not is_moving.any():
            return solution
        image = yield from times(direction)
        curvature = _dots(direction, image)
        # The matrix is singular, and a flat direction holds nothing but the rounding of the sums.
        is_moving &= curvature > _FLAT * (diagonal @ direction**2)
        step = squares / np.where(is_moving, curvature, np.inf)
        solution += step * direction
        residuals -= step * image
        scaled = residuals * scaling
        earlier, squares = squares, _dots(residuals, scaled)
        is_moving &= squares > tolerances**2
        direction = scaled + squares / np.where(is_moving, earlier, np.inf) * direction
    raise UserError(
        f"The effects did not settle in {most_steps:,} steps, as too few rows connect their levels. "
        f"Try fewer or coarser terms in {option('absorb')}."
    )


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))
