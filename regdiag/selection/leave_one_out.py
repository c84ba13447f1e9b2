"""Leave-one-out errors, e/(1 − h), of many models in one pass; and a bound that spares most models that pass."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.columns import factor
from regdiag.engine.plans import Plan, known, scan, together, total
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.numerics.arrays import EPSILON, Bools, Floats, Ints, lengths, ratio
from regdiag.numerics.rank import leverage_noise
from regdiag.selection.problem import ReducedProblem, Subfit

_CELLS_AT_ONCE = 1 << 18
_SAFETY = 1 - 1e-3  # covers rounding in nearly collinear columns


class LeaveOneOut:
    """An error is NaN in a row of leverage 1."""

    def __init__(self, problem: ReducedProblem, directions: Floats, ranks: Ints, slopes: Floats) -> None:
        """`directions` stacks the models' whiteners, transposed. `slopes` has a row for each model."""
        self._rows, self._directions, self._slopes = problem.rows, directions, slopes
        self._within = problem.solution.within
        self._edges = np.append(0, np.cumsum(ranks))
        least = problem.solution.basis.noise if self._within else EPSILON
        conditions = np.maximum.reduceat(np.abs(directions) @ problem.column_lengths, self._edges[:-1])
        self._leverage_noise = np.array(
            [[leverage_noise(max(EPSILON * condition, least))] for condition in conditions.tolist()]
        )

    @classmethod
    def of(cls, problem: ReducedProblem, fits: Sequence[Subfit]) -> Self:
        # A model of absorbed effects alone gets a direction of zeros.
        directions = [fit.whitener.T if fit.k else np.zeros((1, fit.width)) for fit in fits]
        ranks = np.array([len(direction) for direction in directions])
        return cls(problem, np.concatenate(directions), ranks, np.array([fit.slopes for fit in fits]))

    @classmethod
    def of_independent(cls, problem: ReducedProblem, has_column: Bools) -> Self:
        """Fits the models all at once. `has_column` is model × column, and no column may be aliased."""
        matrix, ranks = problem.whole.r_factor, has_column.sum(axis=1)
        starts = np.cumsum(ranks) - ranks
        directions, slopes = np.zeros((ranks.sum(), len(matrix) - 1)), np.zeros(has_column.shape)
        for k in np.unique(ranks):
            models = np.flatnonzero(ranks == k)
            columns = np.nonzero(has_column[models])[1].reshape(-1, k)
            with_target = np.pad(columns, [(0, 0), (0, 1)], constant_values=-1)
            factored = np.asarray(np.linalg.qr(matrix.T[with_target].transpose(0, 2, 1), mode="r"))
            whiteners = np.linalg.inv(factored[:, :k, :k])
            directions[starts[models, None, None] + np.arange(k), columns[:, :, None]] = whiteners
            slopes[models[:, None], columns] = (whiteners @ factored[:, :k, k:])[:, :, 0]
        return cls(problem, directions, ranks, slopes)

    def errors(self, block: Block) -> Floats:
        """A column for each model."""
        return np.concatenate(list(self._in_batches(block))).T

    def sums_of_squares(self) -> Plan[Floats]:
        return total(lambda block: np.concatenate([(batch**2).sum(axis=1) for batch in self._in_batches(block)]))

    def _in_batches(self, block: Block) -> Iterator[Floats]:
        rows = self._rows(block).T
        columns, target = rows[:-1], rows[-1]
        size = max(1, _CELLS_AT_ONCE // columns.size)
        for first in range(0, len(self._slopes), size):
            models, edges = slice(first, first + size), self._edges[first : first + size + 1]
            q = self._directions[edges[0] : edges[-1]] @ columns
            listed = np.add.reduceat(np.square(q, out=q), edges[:-1] - edges[0])
            unexplained = 1 - (self._within.leverages(block, listed) if self._within else listed)
            yield ratio(
                target - self._slopes[models] @ columns,
                np.where(unexplained < self._leverage_noise[models], 0, unexplained),
            )


class PressBound(Struct, frozen=True):
    """A lower bound on the leave-one-out sum of squares of every model that has certain columns.

    Let those columns have leverages h, and the full model residuals e and leverages H. A model that has them has
    residuals e + d, with |d|² = RSS − RSS_full, so by 1/(1 − h)² ≥ 1 + 2h and Cauchy-Schwarz

        PRESS ≥ RSS + 2Σh(e + d)² ≥ RSS + 2Σhe² − 4|d|√(ΣhHe²).

    Each of the two sums is a sum of variances of contrasts, which the tree carries along. Absorbed effects that
    give every row a leverage of at least m raise the bound by 1/(1 − m)².
    """

    contrasts: Floats
    full_rss: float
    inflation: float

    def least_squares(self, least_rss: Floats, variances: Floats) -> Floats:
        """`variances` has a row for each contrast."""
        first, second = (half.sum(axis=0) for half in np.split(variances, 2))
        distance = np.sqrt(np.maximum(least_rss - self.full_rss, 4 * second))  # where the bound is least
        bound = self.full_rss + distance**2 + 2 * _SAFETY * first - 4 * distance * np.sqrt(second)
        return np.asarray(self.inflation * np.maximum(least_rss, bound))


def press_bound(problem: ReducedProblem) -> Plan[PressBound]:
    """One pass, from the full model."""
    rows, whitener, slopes = problem.rows, problem.full.whitener, problem.full.slopes

    def by_residual(block: Block) -> Floats:
        return np.asarray(rows(block)[:, :-1] * (rows(block) @ np.append(-slopes, 1))[:, None])

    def by_leverage_too(block: Block) -> Floats:
        return np.asarray(by_residual(block) * lengths((rows(block)[:, :-1] @ whitener).T)[:, None])

    first, second, least = yield from together(
        factor(by_residual), factor(by_leverage_too), _least_leverage(problem.solution.within)
    )
    return PressBound(np.vstack([first, second]), problem.full.rss, (1 - _SAFETY * least) ** -2)


def _least_leverage(within: Absorption | None) -> Plan[float]:
    if within is None or not within.has_exact_leverages:
        return known(0.0)
    return scan(lambda block: float(within.leverages(block, np.zeros(len(block))).min()), min)
