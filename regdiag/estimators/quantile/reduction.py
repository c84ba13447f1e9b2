"""The exact quantile fit of any number of rows, of which it holds few.

As in Portnoy and Koenker (1997), a sample gives a first fit. Only the rows near it are then held, and the others are
summed in groups. That never raises the loss, and keeps it where no group has rows on both sides of the fit: such a
solution is the solution for all the rows. Otherwise it splits the groups for the next round (Park and Klabjan 2016).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.gather import gather
from regdiag.engine.groups import sums_by_code
from regdiag.engine.plans import Plan, scan, together, total
from regdiag.errors import Undefined
from regdiag.estimation.basis import Basis, Values, Weighting, row_weights
from regdiag.estimators.quantile.programme import Optimum, sides_of, solve
from regdiag.numerics.arrays import EPSILON, Floats, Ints, lengths, side_by_side
from regdiag.numerics.closed_forms import check_loss
from regdiag.numerics.hashing import uniform_at

ALL_HELD = 20_000
_MOST_CELLS = 1_500_000
_LEAST_ROWS = 100  # for each column
_BAND = 4.0  # standard errors of the first fit, to each side
_MOST_ROUNDS = 100
_TIE_CUTS = 10


class Rows(Struct, frozen=True, eq=False):
    """The problem in a basis that is orthonormal under the weights."""

    basis: Basis
    target: Values
    level: float
    """Taken from the target, so that a large offset costs no digits."""
    weighting: Weighting
    n: int

    def weights(self, block: Block) -> Floats:
        return row_weights(self.weighting, block)

    def reach(self, block: Block) -> Floats:
        return block.remember((self, "reach"), lambda: np.sqrt(self.basis.squared_lengths(block)))

    def residuals(self, coefficients: Floats, block: Block) -> Floats:
        return np.asarray(self.target(block) - self.level - self.basis.coordinates(block) @ coefficients)

    def sides(self, residuals: Floats, coefficients: Floats, block: Block) -> Floats:
        return sides_of(residuals, self.reach(block), coefficients, 16 * EPSILON * np.abs(self.target(block)))

    def table(self, block: Block) -> Floats:
        """The regressors and the target. A row's weight scales it, since the loss is linear on each side."""
        both = side_by_side(self.basis.coordinates(block), self.target(block) - self.level)
        return both * self.weighting(block)[:, None] if self.weighting else both


class _Trial(NamedTuple):
    coefficients: Floats
    band: float
    """Rows are held if their residual, over their reach, is less."""


class _Sums(NamedTuple):
    codes: Ints
    sums: Floats

    @classmethod
    def of(cls, codes: Ints, values: Floats) -> "_Sums":
        distinct = np.unique(codes)
        return cls(distinct, sums_by_code(np.searchsorted(distinct, codes), values, len(distinct)))

    def merge(self, later: "_Sums") -> "_Sums":
        return self.of(np.append(self.codes, later.codes), np.vstack([self.sums, later.sums]))


class _Grouping(Struct, frozen=True, eq=False):
    """Rows are in one group if every trial so far has them on the same side."""

    rows: Rows
    trials: Sequence[_Trial]

    def codes(self, block: Block) -> Ints:
        """Zero for a row that is held. Others are a hash of the sides, which overflows by design."""
        return block.remember(self, lambda: self._codes(block))

    def _codes(self, block: Block) -> Ints:
        rows, codes = self.rows, np.ones(len(block), dtype=np.int64)
        is_held, is_tied = np.zeros((2, len(block)), dtype=bool)
        for coefficients, band in self.trials:
            sides = rows.sides(residuals := rows.residuals(coefficients, block), coefficients, block)
            codes = codes * 1_000_003 + sides.astype(np.int64)
            is_held |= (np.abs(residuals) < band * rows.reach(block)) & (sides != 0)
            is_tied |= sides == 0
        if is_tied.any():
            # Any number of rows can lie on a fit. Summed by direction, they still hold it in place.
            cuts = np.random.default_rng(0).normal(size=(rows.basis.rank, _TIE_CUTS))
            corners = (rows.basis.coordinates(block)[is_tied] @ cuts > 0) @ (1 << np.arange(_TIE_CUTS))
            codes[is_tied] = codes[is_tied] * 1_000_003 + corners
        return np.where(is_held, 0, codes)

    def reduced(self) -> Plan[Floats]:
        """The held rows, and then each group's sum."""

        def table(block: Block) -> Floats:
            return block.remember((self, "table"), lambda: self.rows.table(block))

        held, (codes, sums) = yield from together(
            gather(lambda block: table(block)[self.codes(block) == 0]),
            scan(lambda block: _Sums.of(self.codes(block), table(block)), _Sums.merge),
        )
        return np.vstack([held, sums[codes != 0]])

    def judge(self, coefficients: Floats, tau: float) -> Plan[tuple[bool, float]]:
        """Whether a fit leaves each group on one side, and its loss."""
        rows = self.rows

        def residuals(block: Block) -> Floats:
            return block.remember((self, "residuals"), lambda: rows.residuals(coefficients, block))

        def groups_on(side: int) -> Plan[Ints]:
            def codes(block: Block) -> Ints:
                return np.unique(self.codes(block)[rows.sides(residuals(block), coefficients, block) == side])

            return scan(codes, np.union1d)

        above, below, loss = yield from together(
            groups_on(1), groups_on(-1), total(lambda block: rows.weights(block) @ check_loss(residuals(block), tau))
        )
        return not np.intersect1d(above, below).any(), float(loss)


def minimise(rows: Rows, tau: float, preferred: Floats) -> Plan[Optimum]:
    """Of equally good fits, the nearest to `preferred`."""

    def solved(table: Floats) -> Optimum:
        return solve(table[:, :-1], table[:, -1], tau, preferred)

    n, rank = rows.n, rows.basis.rank
    most = max(_MOST_CELLS // (rank + 10), _LEAST_ROWS * rank)
    size = min(most, max(math.sqrt(rank) * n ** (2 / 3), _LEAST_ROWS * rank))
    held = min(most, max(size, 2 * _BAND * n * math.sqrt(tau * (1 - tau) * rank / size)))
    if n <= max(ALL_HELD, size + held):
        return solved((yield from gather(rows.table)))
    sample, counts = yield from _sample(rows, size)

    def trial(coefficients: Floats) -> _Trial:
        x, y = sample[:, :-1], sample[:, -1]
        is_off = sides_of(residuals := y - x @ coefficients, reach := lengths(x.T), coefficients) * reach != 0
        distances = np.abs(residuals[is_off]) / reach[is_off]
        order = np.argsort(distances)
        beyond = distances[order][np.cumsum(counts[is_off][order]) > held]
        # Just short of it, since a great many rows may lie at that very distance.
        return _Trial(coefficients, float(beyond.min(initial=np.finfo(float).max ** 0.5)) * (1 - 1e-6))

    trials, losses = [trial(solved(sample * counts[:, None]).coefficients)], [math.inf]
    for _ in range(_MOST_ROUNDS):
        banded = {0, int(np.argmin(losses)), len(trials) - 1}
        grouping = _Grouping(rows, [old if j in banded else old._replace(band=0.0) for j, old in enumerate(trials)])
        optimum = solved((yield from grouping.reduced()))
        is_optimal, loss = yield from grouping.judge(optimum.coefficients, tau)
        if is_optimal:
            return optimum
        trials, losses = [*trials, trial(optimum.coefficients)], [*losses, loss]
    raise Undefined(f"it did not settle in {_MOST_ROUNDS} rounds")


def _sample(rows: Rows, size: float) -> Plan[tuple[Floats, Floats]]:
    """Some rows, and how many each stands for. Half are drawn by leverage, so that no rare category is missed."""

    def drawn(block: Block) -> Floats:
        leverages = rows.weights(block) * rows.basis.squared_lengths(block)
        chances = np.minimum(1, size / 2 * (1 / rows.n + leverages / rows.basis.rank))
        is_drawn = uniform_at(block.positions, seed=0) < chances
        return side_by_side(rows.table(block)[is_drawn], 1 / chances[is_drawn])

    sample = yield from gather(drawn)
    return sample[:, :-1], sample[:, -1]
