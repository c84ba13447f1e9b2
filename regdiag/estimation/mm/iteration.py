"""Yohai's (1987) MM-estimate: from the search's start to the S-estimate, and from there to the M-estimate."""

from functools import cached_property, partial

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, scan
from regdiag.errors import Undefined
from regdiag.estimation.basis import weighted
from regdiag.estimation.levels import Mapped
from regdiag.estimation.mm.bisquare import BREAKDOWN, EFFICIENCY, psi_slope, rho_target, root_weights, scale_step
from regdiag.estimation.mm.pilot import conditioner
from regdiag.estimation.mm.problem import MMEstimate, ResistantProblem
from regdiag.estimation.mm.search import Effort, Searched, search
from regdiag.numerics.arrays import Floats, times

_MOST_STEPS = 1_000
_TRUST = 0.1  # how far one of Newton's steps may move a residual, as a share of the limit of rejection
_WANING = 0.9  # of that trust with each step, so that the steps cannot cycle


def mm_estimate(
    problem: ResistantProblem, pilot: Block, effort: Effort, seed: int, tolerance: float = 1e-10
) -> Plan[MMEstimate]:
    """If the pilot has all the problem's rows, this takes no pass. `tolerance` is in standard errors."""
    whitener = conditioner(problem.columns(pilot))
    rows = _Rows(problem, whitener, pilot)
    start, scale = search(Searched(rows.x, rows.y, rows.grams if rows.mapped else None), problem.zero, effort, seed)
    s_estimate, scale = yield from _descend(rows, start, scale, BREAKDOWN, tolerance)
    m_estimate = (yield from _descend(rows, s_estimate, scale, EFFICIENCY, tolerance))[0] if scale else s_estimate
    return MMEstimate(problem, whitener @ s_estimate, scale, whitener @ m_estimate)


class _Rows(Struct, frozen=True, eq=False, dict=True):
    """The problem in well-conditioned coordinates, with the pilot's rows at hand."""

    problem: ResistantProblem
    whitener: Floats
    pilot: Block

    @cached_property
    def x(self) -> Floats:
        return _columns(self.problem, self.whitener, self.pilot)

    @cached_property
    def y(self) -> Floats:
        return self.problem.target(self.pilot)

    @cached_property
    def mapped(self) -> Mapped | None:
        return self.problem.by_level(self.whitener) if self.problem.levels else None

    def grams(self, weights: Floats) -> Floats:
        """Of the pilot's columns under each row of weights, level by level."""
        mapped = self.mapped
        assert mapped
        prior = self.problem.weighting(self.pilot) if self.problem.weighting else 1
        return np.array([mapped.gram_from(mapped.gram_sums(self.pilot, own * prior)) for own in weights])

    def sums(self, coefficients: Floats, limit: float) -> Plan[tuple[Floats, ...]]:
        """Three totals, the gradient, the weighted Gram product and the Hessian."""
        summarise = partial(_sums, self.problem, self.whitener, self.mapped, coefficients, limit)
        if len(self.y) == self.problem.n:
            sums = summarise(self.pilot)
        else:
            sums = yield from scan(summarise, lambda earlier, later: tuple(map(np.add, earlier, later)))
        if not self.mapped:
            return sums
        return sums[0], self.mapped.transposed(sums[1])[:, 0], *map(self.mapped.gram_from, sums[2:])


def _columns(problem: ResistantProblem, whitener: Floats, block: Block) -> Floats:
    return block.remember((problem, "conditioned"), lambda: times(problem.columns(block), whitener))


def _sums(
    problem: ResistantProblem, whitener: Floats, mapped: Mapped | None, at: Floats, limit: float, block: Block
) -> tuple[Floats, ...]:
    if mapped:
        line = Mapped(mapped.levels, mapped.between @ at, mapped.within @ at)
        residuals = problem.target(block) - weighted(line.rows(block), problem.weighting, block)
    else:
        residuals = problem.target(block) - (x := _columns(problem, whitener, block)) @ at
    roots = root_weights(residuals / limit)
    weights, slopes = roots * roots, psi_slope(roots)
    totals = np.array([weights.sum(), weights @ roots, np.count_nonzero(np.abs(residuals) > problem.zero)])
    if not mapped:
        return totals, (weights * residuals) @ x, (x.T * weights) @ x, (x.T * slopes) @ x
    prior = problem.weighting(block) if problem.weighting else 1
    pulls = mapped.products(block, weighted(weights * residuals, problem.weighting, block)[:, None])
    return totals, pulls, mapped.gram_sums(block, weights * prior), mapped.gram_sums(block, slopes * prior)


def _descend(rows: _Rows, at: Floats, scale: float, tuning: float, tolerance: float) -> Plan[tuple[Floats, float]]:
    """To the nearest minimum of the sum of ρ. Under the S-estimate's tuning the scale moves along."""
    n, k, zero = rows.problem.n, len(at), rows.problem.zero
    for count in range(_MOST_STEPS):
        (squares, cubes, off_the_fit), gradient, gram, hessian = yield from rows.sums(at, tuning * scale)
        if tuning == BREAKDOWN and off_the_fit <= rho_target(n, k):
            return at, 0.0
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
