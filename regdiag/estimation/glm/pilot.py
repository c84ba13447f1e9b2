"""A short cut for a long table: fit some of the rows, and take two bare Newton steps on them all."""

from dataclasses import replace

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import rows_at
from regdiag.engine.plans import Plan, ignoring_float_errors, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.glm.likelihood import Likelihood, WorkingRegression
from regdiag.estimation.glm.newton import Maximum, confirm, maximise
from regdiag.estimation.solution import LinearPredictor
from regdiag.numerics.arrays import Floats, cross

_PILOT_CELLS = 500_000
_BARE_STEPS = 2


def maximise_from_pilot(likelihood: Likelihood, n: int) -> Plan[Maximum]:
    """The same maximum as without it. The pilot's rows are evenly spaced."""
    width = likelihood.model.layout.width
    rows = _PILOT_CELLS // width
    if n < 4 * rows or rows < 100 * width or likelihood.model.effects:
        return (yield from maximise(likelihood))
    block = yield from rows_at(np.linspace(0, n - 1, rows).astype(np.int64))
    try:
        pilot = _run_on(block, maximise(likelihood)).solution
    except (UserError, Undefined):  # a part of the rows may be separated where the whole is not
        return (yield from maximise(likelihood))
    line = pilot.line
    for _ in range(_BARE_STEPS):
        line = yield from ignoring_float_errors(_bare_step(likelihood, line, pilot.basis.whitener))
    return (yield from confirm(likelihood, line))


def _bare_step(likelihood: Likelihood, line: LinearPredictor, whitener: Floats) -> Plan[LinearPredictor]:
    """One pass, in the pilot's basis, with no check of rank or progress."""
    working = WorkingRegression(likelihood, line.values)

    def sums(block: Block) -> Floats:
        weighted = line.columns(block) * working(block)[:, None]
        return np.column_stack([cross(weighted, line.columns(block)), cross(weighted, working.residuals(block))])

    found = whitener.T @ (yield from total(sums))
    if not np.isfinite(found).all():
        return line
    step = np.linalg.lstsq(found[:, :-1] @ whitener, found[:, -1])[0]
    return replace(line, slopes=line.slopes + whitener @ step)


def _run_on(block: Block, plan: Plan[Maximum]) -> Maximum:
    summaries = None
    try:
        while True:
            rows = Block(block.frame, block.positions, block.learnt)
            summaries = [scan.summarise(rows) for scan in plan.send(summaries)]  # type: ignore[arg-type]
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
