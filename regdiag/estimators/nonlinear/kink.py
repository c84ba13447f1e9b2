"""A line whose slope changes at an unknown value of q. The best kink in each gap has a closed form (Hudson 1966)."""

from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.least_squares import solve
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.nonlinear.convergence import Attempt, Optimum, polish
from regdiag.estimators.nonlinear.curves import Kink, on_values
from regdiag.estimators.nonlinear.cuts import CutObjective, admissible_range, search_cuts
from regdiag.estimators.nonlinear.describing import search_remarks
from regdiag.estimators.nonlinear.problem import NonlinearProblem
from regdiag.numerics.arrays import Floats, side_by_side

_NEGLIGIBLE = 1e-13


def search_kink(problem: NonlinearProblem, linear: RegressionFit) -> Plan[Optimum]:
    """The global minimum over the admissible range."""
    design, layout = problem.design, problem.design.model.layout
    problem.column_of_q()
    problem.require_distinct(4)
    low, high = yield from admissible_range(problem)

    def columns(block: Block) -> Floats:
        line = side_by_side(np.ones(len(block)), (on_values(design, block) - low) / (high - low))
        return side_by_side(linear.residuals(block), linear.q(block), linear.weighted(line, block))

    profile = yield from search_cuts(problem, CutObjective(columns, linear.k + 3, 2, partial(_gains, low, high - low)))
    best = int(np.argmax(profile.gains))
    cut = profile.cuts[best]
    curve = Kink(design, problem.kind, np.append(np.zeros(layout.width + 1), cut))
    given_cut = yield from solve(curve.columns, design.model.target, problem.weighting, intercept=layout.intercept)
    if not given_cut.basis.kept[-1]:
        raise UserError(f"The other terms already allow any kink in {problem.on}. Drop those that are built on it.")
    free = np.append(given_cut.basis.kept, True)
    attempt = Attempt(curve.at(np.append(given_cut.line.coefficients, cut)), 1)
    # Between two values the fit is smooth in the kink, so Gauss-Newton restores the digits that the sums lost.
    if cut > profile.values[best] and isinstance(polished := (yield from polish(problem, attempt, free)), Optimum):
        attempt = Attempt(polished.curve, polished.iterations)
    return Optimum(attempt.curve, free, attempt.iterations, search_remarks(profile.thinning, cut in (low, high)))


def _gains(origin: float, unit: float, values: Floats, following: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """Above a cut c the new column is t − c: a combination of 1 and t, whose sums are at hand."""
    scores, on_basis, raw = sums[:, :, 0], sums[:, :, 1:-2], sums[:, :, -2:]
    gram = raw - np.einsum("nik,njk->nij", on_basis, on_basis)

    def gain(cuts: Floats) -> Floats:
        c = (cuts - origin) / unit
        square = gram[:, 1, 1] - 2 * c * gram[:, 0, 1] + c * c * gram[:, 0, 0]
        is_new = square > _NEGLIGIBLE * (raw[:, 1, 1] + c * c * raw[:, 0, 0])
        return np.where(is_new, (scores[:, 1] - c * scores[:, 0]) ** 2 / square, 0)

    step = gram[:, 1, 1] * scores[:, 0] - gram[:, 0, 1] * scores[:, 1]
    slope = gram[:, 0, 0] * scores[:, 1] - gram[:, 0, 1] * scores[:, 0]
    crossing = origin - unit * step / slope
    has_two_lines = gram[:, 0, 0] * gram[:, 1, 1] - gram[:, 0, 1] ** 2 > _NEGLIGIBLE * raw[:, 0, 0] * raw[:, 1, 1]
    cuts = np.where(has_two_lines & (values < crossing) & (crossing < following), crossing, values)
    return cuts, gain(cuts)
