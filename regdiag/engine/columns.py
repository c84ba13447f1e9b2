"""Summaries of the columns of a tall matrix."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct

from regdiag.engine.plans import Plan, scan, summary, total
from regdiag.numerics.arrays import Floats, as_matrix, cross
from regdiag.numerics.r_factors import merge_r_factors, r_factor, r_factor_from_gram

_WIDE, _ROWS_IN_CACHE = 32, 4_096
_BLAS_COLUMNS = 4  # its kernels take this many at once, and are slow on those left over


class Extent(Struct, frozen=True):
    n: int
    sums: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        columns = as_matrix(values)
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(len(columns), columns.sum(axis=0), columns.min(axis=0), columns.max(axis=0))

    def merge(self, later: Self) -> Self:
        low, high = np.minimum(self.low, later.low), np.maximum(self.high, later.high)
        with np.errstate(over="ignore", invalid="ignore"):
            return type(self)(self.n + later.n, self.sums + later.sums, low, high)

    @property
    def mean(self) -> Floats:
        """Exact for a constant column."""
        return np.clip(self.sums / self.n, self.low, self.high)


class Moments(Struct, frozen=True):
    """The mean, and the sums of squares, cubes and fourth powers about it."""

    n: int
    mean: float
    squares: float
    cubes: float
    fourths: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        centred = values - (mean := values.mean())
        squared = centred * centred
        return cls(len(values), mean, squared.sum(), squared @ centred, squared @ squared)

    def merge(self, later: Self) -> Self:
        n = self.n + later.n
        mean = self.mean + (later.mean - self.mean) * later.n / n
        return type(self)(n, mean, *(self._about(mean) + later._about(mean)))

    @property
    def deviation(self) -> float:
        """With divisor n."""
        return float(np.sqrt(self.squares / self.n))

    def _about(self, centre: float) -> Floats:
        d = self.mean - centre
        cubes = self.cubes + 3 * d * self.squares + self.n * d**3
        fourths = self.fourths + 4 * d * self.cubes + 6 * d * d * self.squares + self.n * d**4
        return np.array([self.squares + self.n * d * d, cubes, fourths])


class RowWise(Struct, frozen=True, eq=False):
    """Columns that are made row by row from a few others. Their Gram product needs only some rows at a time."""

    inputs: Callable[[Any], Sequence[Floats]]
    fill: Callable[..., None]
    """Given a matrix and the same rows of each input, it writes the matrix."""
    width: int

    def __call__(self, block: Any) -> Floats:
        inputs = self.inputs(block)
        self.fill(matrix := np.empty((len(inputs[0]), self.width), order="F"), *inputs)
        return matrix

    def gram(self, block: Any) -> Floats:
        inputs = self.inputs(block)
        rows = len(inputs[0])
        size = math.ceil(rows / (1 + rows // _ROWS_IN_CACHE))
        padded = np.zeros((size, self.width + -self.width % _BLAS_COLUMNS), order="F")
        product = np.zeros((self.width, self.width))
        for start in range(0, rows, size):
            piece = padded[: rows - start]
            self.fill(piece[:, : self.width], *(column[start : start + size] for column in inputs))
            product += (piece.T @ piece)[: self.width, : self.width]
        return product


def moments(values: Callable[[Any], Floats]) -> Plan[Moments]:
    return summary(lambda block: Moments.of(values(block)))


def extent(columns: Callable[[Any], Floats]) -> Plan[Extent]:
    return summary(lambda block: Extent.of(columns(block)))


def factor(columns: Callable[[Any], Floats]) -> Plan[Floats]:
    """The columns' R factor, by Householder's QR. `columns` returns a new matrix, which is overwritten."""
    return scan(lambda block: r_factor(columns(block), overwrite=True), merge_r_factors)


def gram(columns: Callable[[Any], Floats]) -> Plan[Floats]:
    if isinstance(columns, RowWise):
        return total(columns.gram)

    def product(block: Any) -> Floats:
        matrix = columns(block)
        if matrix.ndim == 1 or matrix.shape[1] < _WIDE:
            return cross(matrix, matrix)
        pieces = np.array_split(matrix, 1 + len(matrix) // _ROWS_IN_CACHE)
        return np.asarray(sum(piece.T @ piece for piece in pieces))

    return total(product)


def factor_quickly(columns: Callable[[Any], Floats]) -> Plan[Floats]:
    """`factor` for columns that are usually well conditioned: from their Gram product, or else by a second pass."""
    quick = r_factor_from_gram((yield from gram(columns)))
    return quick if quick is not None else (yield from factor(columns))
