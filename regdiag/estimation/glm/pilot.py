"""A short cut for a long table: fit some of the rows, and take a few bare Newton steps on them all."""

from collections.abc import Callable

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import rows_at
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, ignoring_float_errors, together
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Basis, require_moderate
from regdiag.estimation.glm.likelihood import Likelihood, WorkingRegression
from regdiag.estimation.glm.newton import Maximum, confirm, maximise
from regdiag.estimation.glm.steps import moved, weighted_products
from regdiag.estimation.levels import Split
from regdiag.estimation.solution import LinearPredictor
from regdiag.numerics.arrays import Floats
from regdiag.records import replace

_PILOT_CELLS = 500_000
_LEAST_ROWS_A_COLUMN = 100
_MOST_BARE_STEPS = 5
_LAST_STEP = 3e-4  # in η, as a root mean square; the next is about its square, even in far rows small enough to confirm


def maximise_from_pilot(likelihood: Likelihood, n: int) -> Plan[Maximum]:
    """The same maximum as without it."""
    pilot = yield from pilot_maximum(likelihood, n, lambda _: maximise(likelihood))
    if pilot is None:
        return (yield from maximise(likelihood))
    line = pilot.solution.line
    for _ in range(_MOST_BARE_STEPS):
        step = yield from ignoring_float_errors(_bare_step(likelihood, line, pilot.solution.basis))
        line = moved(line, pilot.solution.basis, step)
        if step @ step < _LAST_STEP**2 * pilot.solution.weight_sum:
            break
    return (yield from confirm(likelihood, line, pilot.solution)) or (yield from maximise(likelihood, line))


def pilot_maximum(likelihood: Likelihood, n: int, search: Callable[[int], Plan[Maximum]]) -> Plan[Maximum | None]:
    """On evenly spaced rows, of which `search` takes the number. None where that would not pay.

    Its solution has the extent of all the rows, so that steps on them can start from it.
    """
    width = likelihood.model.layout.width
    rows = _PILOT_CELLS // max(width, 1)
    if n < 4 * rows or rows < _LEAST_ROWS_A_COLUMN * width or likelihood.model.effects:
        return None
    layout = likelihood.model.layout
    block, spread = yield from together(
        rows_at(np.linspace(0, n - 1, rows).astype(np.int64)),
        split.extent() if (split := Split.of(layout)) else extent(layout.matrix),
    )
    try:
        require_moderate(spread)
        found = _run_on(block, search(rows))
    except (UserError, Undefined):  # a part of the rows may be separated where the whole is not
        return None
    return replace(found, solution=replace(found.solution, spread=spread))


def _bare_step(likelihood: Likelihood, line: LinearPredictor, basis: Basis) -> Plan[Floats]:
    """One pass, in the pilot's basis, with no check of rank or progress."""
    working = WorkingRegression(likelihood, line.values)
    information, score = yield from weighted_products(
        basis, working, lambda block: (working(block) * working.residuals(block))[:, None]
    )
    if not (np.isfinite(information).all() and np.isfinite(score).all()):
        return np.zeros(basis.rank)
    return np.linalg.lstsq(information, score[:, 0])[0]


def _run_on(block: Block, plan: Plan[Maximum]) -> Maximum:
    summaries = None
    try:
        while True:
            rows = Block(block.frame, block.positions, block.learnt)
            summaries = [scan.summarise(rows) for scan in plan.send(summaries)]  # type: ignore[arg-type]
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
