"""Leave-one-out errors, e/(1 − h), of many models in one pass."""

from collections.abc import Iterator, Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, total
from regdiag.numerics.arrays import Floats, ratio
from regdiag.numerics.rank import leverage_noise
from regdiag.selection.problem import ReducedProblem, Subfit

_CELLS_AT_ONCE = 1 << 18


class LeaveOneOut:
    """An error is NaN in a row of leverage 1. Each model has at least one coefficient."""

    def __init__(self, problem: ReducedProblem, fits: Sequence[Subfit]) -> None:
        self._rows = problem.rows
        self._directions = np.concatenate([fit.whitener.T for fit in fits])
        self._edges = np.cumsum([0, *(fit.k for fit in fits)])
        self._slopes = np.array([fit.slopes for fit in fits])
        self._least_room = np.array([[leverage_noise(problem.coordinate_noise(fit))] for fit in fits])

    def errors(self, block: Block) -> Floats:
        """A column for each model."""
        return np.concatenate(list(self._in_batches(block))).T

    def sums_of_squares(self) -> Plan[Floats]:
        return total(lambda block: np.concatenate([(each**2).sum(axis=1) for each in self._in_batches(block)]))

    def _in_batches(self, block: Block) -> Iterator[Floats]:
        rows = self._rows(block).T
        columns, target = rows[:-1], rows[-1]
        size = max(1, _CELLS_AT_ONCE // columns.size)
        for first in range(0, len(self._slopes), size):
            models, edges = slice(first, first + size), self._edges[first : first + size + 1]
            q = self._directions[edges[0] : edges[-1]] @ columns
            room = 1 - np.add.reduceat(np.square(q, out=q), edges[:-1] - edges[0])
            yield ratio(target - self._slopes[models] @ columns, np.where(room < self._least_room[models], 0, room))
