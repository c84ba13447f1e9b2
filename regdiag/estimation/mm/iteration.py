"""Yohai's (1987) MM-estimate: from the search's start to the S-estimate, and from there to the M-estimate."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, total
from regdiag.errors import Undefined
from regdiag.estimation.mm.bisquare import BREAKDOWN, EFFICIENCY, psi_slope, rho_target, root_weights, scale_step
from regdiag.estimation.mm.pilot import conditioner
from regdiag.estimation.mm.problem import MMEstimate, ResistantProblem
from regdiag.estimation.mm.search import Effort, search
from regdiag.numerics.arrays import Floats, times

_MOST_STEPS = 1_000
_TRUST = 0.1  # how far one of Newton's steps may move a residual, as a share of the limit of rejection
_WANING = 0.9  # of that trust with each step, so that the steps cannot cycle


def mm_estimate(
    problem: ResistantProblem, pilot: Block, effort: Effort, seed: int, tolerance: float = 1e-10
) -> Plan[MMEstimate]:
    """If the pilot has all the problem's rows, this takes no pass. `tolerance` is in standard errors."""
    whitener = conditioner(problem.columns(pilot))
    rows = _Rows(problem, whitener, times(problem.columns(pilot), whitener), problem.target(pilot))
    start, scale = search(rows.x, rows.y, problem.zero, effort, seed)
    s_estimate, scale = yield from _descend(rows, start, scale, BREAKDOWN, tolerance)
    m_estimate = (yield from _descend(rows, s_estimate, scale, EFFICIENCY, tolerance))[0] if scale else s_estimate
    return MMEstimate(problem, whitener @ s_estimate, scale, whitener @ m_estimate)


@dataclass(frozen=True, eq=False)
class _Rows:
    """The problem in well-conditioned coordinates, with the pilot's rows at hand."""

    problem: ResistantProblem
    whitener: Floats
    x: Floats
    y: Floats

    def sums(self, coefficients: Floats, limit: float) -> Plan[Floats]:
        problem, whitener = self.problem, self.whitener
        summarise = partial(_sums, coefficients, limit, problem.zero)
        if len(self.y) == problem.n:
            return summarise(self.x, self.y)
        return (yield from total(lambda b: summarise(times(problem.columns(b), whitener), problem.target(b))))


def _sums(coefficients: Floats, limit: float, zero: float, x: Floats, y: Floats) -> Floats:
    """End to end: three totals, the gradient, the weighted Gram product and the Hessian."""
    residuals = y - x @ coefficients
    roots = root_weights(residuals / limit)
    weights = roots * roots
    totals = [weights.sum(), weights @ roots, np.count_nonzero(np.abs(residuals) > zero)]
    gram, hessian = (x.T * weights) @ x, (x.T * psi_slope(roots)) @ x
    return np.concatenate([totals, (weights * residuals) @ x, gram.ravel(), hessian.ravel()])


def _descend(rows: _Rows, at: Floats, scale: float, tuning: float, tolerance: float) -> Plan[tuple[Floats, float]]:
    """To the nearest minimum of the sum of ρ. Under the S-estimate's tuning the scale moves along."""
    n, k, zero = rows.problem.n, len(at), rows.problem.zero
    for count in range(_MOST_STEPS):
        sums = yield from rows.sums(at, tuning * scale)
        squares, cubes, off_the_fit = sums[:3]
        if tuning == BREAKDOWN and off_the_fit <= rho_target(n, k):
            return at, 0.0
        gradient, (gram, hessian) = sums[3 : 3 + k], sums[3 + k :].reshape(2, k, k)
        safe, extra, length = _steps(gradient, gram, hessian)
        moves = np.abs(rows.x @ extra).max(where=np.abs(rows.y - rows.x @ at) < tuning * scale, initial=zero)
        step = safe + extra * min(1, _TRUST * _WANING**count * tuning * scale / moves)
        change = float(scale_step(squares, cubes, n, k)) if tuning == BREAKDOWN else 0.0
        at, before, scale = at + step, scale, max(scale * np.exp(change), zero)
        if max(length, abs(scale - before)) <= tolerance * scale + zero * np.sqrt(n) / 64:
            return at, scale
    raise Undefined(f"the resistant fit did not settle in {_MOST_STEPS:,} steps")


def _steps(gradient: Floats, gram: Floats, hessian: Floats) -> tuple[Floats, Floats, float]:
    """The step of reweighted least squares, which is sure but slow; what Newton's adds; and the first's length."""
    values, vectors = np.linalg.eigh(gram)
    has_weight = values > 1e-13 * values[-1]
    root = vectors[:, has_weight] / np.sqrt(values[has_weight])
    curvatures, axes = np.linalg.eigh(root.T @ hessian @ root)
    directions = root @ axes
    safe = gradient @ directions
    return directions @ safe, directions @ (safe / np.maximum(curvatures, 0.02) - safe), float(np.sqrt(safe @ safe))
