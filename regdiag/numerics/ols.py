"""Least squares on rows in memory, for trying many added columns quickly."""

from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats, Ints, as_matrix, lengths, ratio, side_by_side
from regdiag.numerics.closed_forms import leverage_corrected
from regdiag.numerics.distributions import f_p

_MANY_CLUSTERS = 200
_MANY_COLUMNS = 100
_UNEQUAL = 1.3
_LEAST_DF = 8.0
_NEGLIGIBLE = 1e-12  # of a squared length


class Ols(Struct, frozen=True, eq=False, dict=True):
    q: Floats
    """Orthonormal columns."""
    residuals: Floats
    absorbed: int = 0
    """Further degrees of freedom that the rows have already lost."""

    @classmethod
    def of(cls, columns: Floats, target: Floats, absorbed: int = 0) -> Self:
        q = orthonormal(columns, lengths(columns))
        return cls(q, target - q @ (target @ q), absorbed)

    @property
    def n(self) -> int:
        return len(self.residuals)

    @property
    def df(self) -> int:
        return self.n - int(self.q.shape[1]) - self.absorbed

    @cached_property
    def rss(self) -> float:
        return float(self.residuals @ self.residuals)

    @cached_property
    def leverages(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.q, self.q) + self.absorbed / self.n)

    def partial_out(self, columns: Floats) -> Floats:
        return np.asarray(columns - self.q @ (self.q.T @ columns))

    def new_directions(self, columns: Floats) -> Floats:
        """An orthonormal basis for what the columns add to the model."""
        return orthonormal(self.partial_out(as_matrix(columns)), lengths(as_matrix(columns)))

    def share(self, directions: Floats) -> float:
        """Of the residual sum of squares, that new directions explain."""
        return min(1.0, float(((self.residuals @ directions) ** 2).sum() / self.rss))

    def classical_p(self, share: float, columns: int) -> float:
        if not 0 < columns < self.df:
            return 1.0
        left = self.df - columns
        return 0.0 if is_whole(share) else f_p(share / columns / (1 - share) * left, columns, left)

    def jackknife_p(self, directions: Floats, clusters: Ints | None = None) -> float:
        """Of the Wald test of new directions, by HC3 or its counterpart for clusters."""
        count, effects = directions.shape[1], self.residuals @ directions
        if not 0 < count < self.df:
            return 1.0
        if is_whole(self.share(directions)):
            return 0.0
        residuals, own = self.residuals - directions @ effects, np.einsum("ij,ij->i", directions, directions)
        leverages = self.leverages + own
        if (own[leverages > 1 - 1e-8] > 1e-6).any():
            return 1.0  # it rests on one row
        scores: Floats = directions * leverage_corrected(residuals, np.minimum(leverages, 1 - 1e-8))[:, None]
        df = float(self.df - count)
        if clusters is not None:
            scores = self._leaving_out(clusters, directions, residuals)
            df = max(1.0, len(scores) - count)
            effects = effects * np.sqrt(df / max(1, len(scores) - 1))  # Hotelling's factor, from T² to F
        elif (scores**2).sum() > _UNEQUAL * count * (residuals @ residuals) / df:
            # The variance is larger where the directions lie, and only those rows estimate it (Satterthwaite 1946).
            df = min(df, max(_LEAST_DF, count**2 / float(own @ own)))
        values, vectors = np.linalg.eigh(scores.T @ scores)
        if values[0] <= _NEGLIGIBLE * values[-1]:
            return 1.0
        return f_p(float(((effects @ vectors) ** 2 / values).sum()) / count, count, df)

    def _leaving_out(self, clusters: Ints, directions: Floats, residuals: Floats) -> Floats:
        """How the new coefficients move without each cluster. Where clusters are many, little of that is indirect."""
        count = directions.shape[1]
        if clusters.max() >= _MANY_CLUSTERS or count + self.q.shape[1] > _MANY_COLUMNS:
            scores = group_totals(directions * residuals[:, None], clusters)
            # A cluster's leverage along its own score. Its mean over all directions can be `count` times smaller.
            along = group_totals(np.einsum("ij,ij->i", directions, scores[clusters]) ** 2, clusters)[:, 0]
            leverages = np.nan_to_num(ratio(along, np.einsum("ij,ij->i", scores, scores)))
            return scores / np.maximum(1 - leverages, 1e-8)[:, None]
        basis = side_by_side(directions, self.q)
        rest = (1 + 1e-9) * np.eye(basis.shape[1]) - _group_grams(basis, clusters)
        return np.linalg.solve(rest, group_totals(basis * residuals[:, None], clusters)[..., None])[:, :count, 0]

    def plus(self, directions: Floats) -> Self:
        residuals = self.residuals - directions @ (self.residuals @ directions)
        return type(self)(side_by_side(self.q, directions), residuals, self.absorbed)


def is_whole(share: float) -> bool:
    """Whether columns that explain this share of the residuals leave nothing but rounding."""
    return not share < 1 - _NEGLIGIBLE


def orthonormal(columns: Floats, sizes: Floats) -> Floats:
    """A basis for the columns, without directions that are negligible beside their original `sizes`."""
    scales = np.nan_to_num(ratio(1.0, sizes))[:, None]
    values, vectors = np.linalg.eigh(columns.T @ columns * scales * scales.T)
    live = values > _NEGLIGIBLE
    return np.asarray(columns @ (scales * vectors[:, live] / np.sqrt(values[live])))


def group_totals(values: Floats, groups: Ints) -> Floats:
    """A row for each group."""
    return np.column_stack([np.bincount(groups, column) for column in as_matrix(values).T])


def _group_grams(columns: Floats, groups: Ints) -> Floats:
    """Groups that have equally many rows are multiplied in one call."""
    sizes, order = np.bincount(groups), np.argsort(groups)
    starts, grams = np.cumsum(sizes) - sizes, np.empty((len(sizes), columns.shape[1], columns.shape[1]))
    for size in set(sizes.tolist()):
        stack = columns[order[starts[sizes == size, None] + np.arange(size)]]
        grams[sizes == size] = stack.mT @ stack
    return grams


def cells_of(first: Ints, second: Ints) -> Ints:
    """A number for each pair of groups that occurs."""
    return np.unique(first * len(first) + second, return_inverse=True)[1]


def ranks(values: Floats) -> Floats:
    """As shares from 0 to 1. Tied values have the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(values))
