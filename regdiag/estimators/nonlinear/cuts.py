"""The global search for a kink or a threshold.

What a cut at c gains over the linear model depends only on sums over the rows with q > c. One pass takes those sums at
a grid of values, and another fetches the rows between them, which running sums then cross one value at a time. If the
rows are too many, only those of the most promising cells are fetched.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.gather import gather, order_statistics
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Values
from regdiag.estimators.nonlinear.curves import on_values
from regdiag.estimators.nonlinear.problem import NonlinearProblem
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, Ints, side_by_side

_TRIM_PERCENT = 15
_MOST_GRID_CELLS = 256
_CELLS_AT_ONCE = 500_000
_CELLS_TO_FETCH = 4_000_000
_OPERATIONS = 40_000_000_000


class CutObjective(Struct, frozen=True):
    columns: Values
    width: int
    changing: int
    """The sums are of the products of the last `changing` columns with all of them."""
    gains: Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]
    """From values of q, the next ones above them and the sums above them: the best cut in each gap, and its gain."""


class Profile(Struct, frozen=True):
    values: Floats
    """The largest q at or below each cut."""
    cuts: Floats
    gains: Floats
    """The fall in the residual sum of squares."""
    thinning: str
    """The rule by which cuts were passed over, if any were."""


def admissible_ranks(n: int) -> tuple[int, int]:
    """Of the last row that must lie below a cut, and of the first that must lie above it."""
    least = -(-_TRIM_PERCENT * n // 100)
    return least - 1, n - least


def admissible_range(problem: NonlinearProblem) -> Plan[tuple[float, float]]:
    """The least and the greatest q at which a cut may lie."""
    n = problem.n
    low, high = yield from order_statistics(partial(on_values, problem.design), admissible_ranks(n), n)
    if not low < high:
        raise UserError(
            f"{problem.on} has too few distinct values for {problem.model_option}: no cut leaves "
            f"{_TRIM_PERCENT}% of the rows on either side. Try another {option('on')} column."
        )
    return float(low), float(high)


def search_cuts(problem: NonlinearProblem, objective: CutObjective) -> Plan[Profile]:
    """Over the admissible range, both ends included."""
    q, n = partial(on_values, problem.design), problem.n
    first, last = admissible_ranks(n)
    budget = max(2, min(_CELLS_TO_FETCH // (objective.width + 1), _OPERATIONS // objective.changing**3))
    cells = int(np.clip(_CELLS_AT_ONCE // (objective.changing * objective.width), 4, _MOST_GRID_CELLS))
    ranks = _spaced(first, last, cells if last - first > budget else 1)
    while True:
        edges = np.unique((yield from order_statistics(q, ranks.tolist(), n)))
        above, tally = yield from together(_sums_above(q, objective, edges), _tally(q, edges))
        at_edges = np.array([edges, *objective.gains(edges, edges, above)])
        inside, up_to = tally[2:-1:2], np.cumsum(tally)[1::2]
        by_promise = np.argsort(-np.maximum(at_edges[2, :-1], at_edges[2, 1:]), kind="stable")
        if inside[by_promise[:2]].sum() <= budget:
            break
        finer = [_spaced(up_to[cell], up_to[cell] + inside[cell], cells // 2) for cell in by_promise[:2]]
        ranks = np.unique(np.concatenate([ranks, *finer]))
    chosen = inside == 0
    chosen[by_promise[np.cumsum(inside[by_promise]) <= budget]] = True
    rows = yield from gather(partial(_rows_inside, q, objective, edges, chosen))
    order = np.argsort(rows[:, 0], kind="stable")
    starts = np.searchsorted(rows[order, 0], edges)
    pieces = [at_edges]
    for cell in np.flatnonzero(chosen):
        pieces += _cross(objective, rows, order[starts[cell] : starts[cell + 1]], edges[cell : cell + 2], above[cell])
    found = np.concatenate(pieces, axis=1)
    rule = f"at {len(edges):,} quantiles, and then at each of the {len(rows):,} rows between the best of those"
    values, cuts, gains = found[:, np.argsort(found[1], kind="stable")]
    return Profile(values, cuts, gains, "" if chosen.all() else rule)


def _spaced(first: int, last: int, cells: int) -> Ints:
    return first + np.arange(cells + 1) * (last - first) // cells


def _slots(values: Floats, edges: Floats) -> Ints:
    """2i + 1 on edge i, and 2i in the cell below it."""
    return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")


def _tally(q: Values, edges: Floats) -> Plan[Ints]:
    return total(lambda block: np.bincount(_slots(q(block), edges), minlength=2 * len(edges) + 1))


def _sums_above(q: Values, objective: CutObjective, edges: Floats) -> Plan[Floats]:
    def by_cell(block: Block) -> Floats:
        order = np.argsort(q(block), kind="stable")
        runs = np.split(objective.columns(block)[order], np.searchsorted(q(block)[order], edges, "right"))[1:]
        return np.array([run[:, -objective.changing :].T @ run for run in runs])

    sums = yield from total(by_cell)
    return np.cumsum(sums[::-1], axis=0)[::-1]


def _rows_inside(q: Values, objective: CutObjective, edges: Floats, chosen: Bools, block: Block) -> Floats:
    wanted = np.zeros(2 * len(edges) + 1, dtype=bool)
    wanted[2:-1:2] = chosen
    return side_by_side(q(block), objective.columns(block))[wanted[_slots(q(block), edges)]]


def _cross(objective: CutObjective, rows: Floats, order: Ints, ends: Floats, above: Floats) -> Iterator[Floats]:
    """The cuts of one cell, from its lower end. `order` picks its rows by rising q."""
    values = np.concatenate([ends[:1], rows[order, 0], ends[1:]])
    yield np.array([values[:1], *objective.gains(values[:1], values[1:2], above[None])])
    size = max(1, _CELLS_AT_ONCE // above.size)
    for start in range(0, len(order), size):
        run = rows[order[start : start + size], 1:]
        sums = above - np.cumsum(run[:, -objective.changing :, None] * run[:, None, :], axis=0)
        here, following = (values[start + shift : start + shift + len(run)] for shift in (1, 2))
        is_last = here < following
        yield np.array([here[is_last], *objective.gains(here[is_last], following[is_last], sums[is_last])])
        above = sums[-1]
