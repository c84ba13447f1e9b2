"""A least-squares fit that gains or loses a column by one reflection, at a cost of p² where a refit costs p³."""

from collections.abc import Sequence

import numpy as np

from regdiag.numerics.arrays import EPSILON, Floats, Ints, lengths
from regdiag.selection.problem import Factored

_STALE = 30  # a fall in the condition number, by which a refit would be that much more accurate


class UpdatedFit:
    """Holds Q'[X y] for an orthogonal Q whose first k columns span the model, beside the W' for which XW is those k.

    Only columns that are not aliased may be added or dropped.
    """

    def __init__(self, factored: Factored, columns: Ints) -> None:
        self._factored = factored
        self._width = len(factored.noise)
        self._sizes = lengths(factored.r_factor)
        self.refit(columns)

    def refit(self, columns: Ints) -> None:
        """Start afresh from these columns, of which some may be aliased."""
        fit, matrix = self._factored.fit(columns), self._factored.r_factor
        self._columns, self.k = columns, fit.k
        used = columns[fit.span.kept]
        rotated = np.linalg.qr(matrix[:, used], mode="complete")[0].T @ matrix
        self._rows = np.zeros((len(matrix), 2 * self._width + 1))
        self._rows[:, : self._width + 1] = rotated
        self._inverse[:, used] = np.linalg.inv(np.triu(rotated[: self.k, used])).T
        self._worst_condition = 0.0
        self._measure()

    @property
    def has_full_rank(self) -> bool:
        return self.k == len(self._columns)

    @property
    def error(self) -> float:
        """About how far rounding may have moved the residuals."""
        return float(EPSILON * self._worst_condition * self._sizes[-1])

    def drop(self, columns: Ints) -> None:
        for column in columns:
            _reflect(self._rows[: self.k], self._inverse[:, column], -1)
            self.k -= 1
            self._rows[self.k, self._width + 1 :] = 0
            self._inverse[:, column] = 0
        self._columns = np.setdiff1d(self._columns, columns, assume_unique=True)
        if self._measure() * _STALE < self._worst_condition:
            self.refit(self._columns)

    def add(self, columns: Ints) -> None:
        for column in columns:
            _reflect(self._rows[self.k :], self._rows[self.k :, column], 0)
            direction = -self._rows[: self.k, column] @ self._inverse
            direction[column] = 1
            self._rows[self.k, self._width + 1 :] = direction / self._rows[self.k, column]
            self.k += 1
        self._columns = np.union1d(self._columns, columns)
        self._measure()

    @property
    def rss(self) -> float:
        return float(self._residuals @ self._residuals)

    def rss_changes(self, drops: Sequence[Ints], adds: Sequence[Ints]) -> Floats:
        """For each group of columns that might be dropped, and then each that might be added."""
        changes = [_explained(self._effects, self._inverse, self._variances, drops)]
        if adds:
            remainders = self._rows[self.k :, : self._width]
            squares = np.einsum("ij,ij->j", remainders, remainders)
            changes.append(-_explained(self._residuals, remainders, squares, adds))
        return np.concatenate(changes)

    def slopes_after(self, drops: Sequence[Ints], adds: Sequence[Ints]) -> Floats:
        """A column for each of those moves."""
        effects, inverse = self._effects[:, None], self._inverse
        lost = np.zeros((self.k, len(drops)))
        for column, own in zip(lost.T, drops, strict=True):
            column[:] = inverse[:, own] @ _regress(self._effects, inverse[:, own])
        gained = np.zeros((self._width, len(adds)))
        for column, own in zip(gained.T, adds, strict=True):
            column[own] = _regress(self._residuals, self._rows[self.k :, own])
        shared = self._rows[: self.k, : self._width] @ gained
        return np.hstack([inverse.T @ (effects - lost), inverse.T @ (effects - shared) + gained])

    @property
    def _inverse(self) -> Floats:
        return self._rows[: self.k, self._width + 1 :]

    @property
    def _effects(self) -> Floats:
        return self._rows[: self.k, self._width]

    @property
    def _residuals(self) -> Floats:
        return self._rows[self.k :, self._width]

    def _measure(self) -> float:
        """The condition number of the model's columns at unit length."""
        self._variances = np.einsum("ij,ij->j", self._inverse, self._inverse)
        condition = float(np.sqrt(self._variances @ self._sizes[:-1] ** 2))
        self._worst_condition = max(self._worst_condition, condition)
        return condition


def _reflect(rows: Floats, direction: Floats, onto: int) -> None:
    """Apply in place the Householder reflection that turns `direction` into the axis of row `onto`."""
    from scipy.linalg import blas  # slow to load, and the exact search does without it

    normal = direction / np.linalg.norm(direction)
    normal[onto] += np.copysign(1, normal[onto])
    blas.dger(-1 / abs(normal[onto]), normal @ rows, normal, a=rows.T, overwrite_a=True)


def _explained(target: Floats, columns: Floats, squares: Floats, groups: Sequence[Ints]) -> Floats:
    """The sum of squares that each group of columns explains. `squares` are the columns' squared lengths."""
    firsts = np.array([group[0] for group in groups], dtype=int)
    explained = (target @ columns)[firsts] ** 2 / squares[firsts]
    for i, group in enumerate(groups):
        if len(group) > 1:
            explained[i] = np.sum((target @ np.linalg.qr(columns[:, group])[0]) ** 2)
    return np.asarray(explained)


def _regress(target: Floats, columns: Floats) -> Floats:
    if columns.shape[1] == 1:
        return np.asarray(target @ columns / (columns[:, 0] @ columns[:, 0]))
    q, r = np.linalg.qr(columns)
    return np.linalg.solve(r, target @ q)
