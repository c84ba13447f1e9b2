"""Iterative refinement of least squares in double-double arithmetic, for the few fits that floats leave short.

The exact solution is where X'W(y − Xβ) is zero. That gradient is all cancellation, so it alone is taken in extended
precision; the factorisation in floats is good enough to turn it into a step.
"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, ignoring_float_errors, total
from regdiag.estimation.basis import Values, Weighting
from regdiag.estimation.solution import LinearPredictor, Solution
from regdiag.numerics.arrays import EPSILON, Floats, lengths
from regdiag.numerics.double_double import DoubleDouble
from regdiag.records import replace

_TOLERATED_ERROR = 1e-10  # relative, in any coefficient
_MOST_CELLS = 200_000  # a step takes some 70 operations on each
_MOST_STEPS = 4
_SETTLED = 1e-14


class _RefinedLine(LinearPredictor, frozen=True, eq=False, kw_only=True):
    intercept_remainder: float = 0.0
    """What rounding takes from the intercept on the way back from the centred form."""

    @property
    def coefficients(self) -> Floats:
        coefficients = super().coefficients
        coefficients[0] += self.intercept_remainder
        return coefficients


def refine(solution: Solution, target: Values, weighting: Weighting) -> Plan[Solution]:
    """The solution with coefficients that are right to the last digits. It takes no pass if they nearly are."""
    line = solution.line
    if solution.within or solution.n * len(line.slopes) > _MOST_CELLS or not _may_be_short(solution):
        return solution
    coefficients = yield from ignoring_float_errors(_iterate(solution, target, weighting))
    if not np.isfinite(coefficients).all():  # products of the largest numbers overflow
        return solution
    slopes = coefficients.copy()
    if line.level or line.columns.shift.any():
        slopes[0] = line.slopes[0]  # the centred intercept was accurate
    refined = _RefinedLine(line.columns, line.level, slopes)
    return replace(solution, line=replace(refined, intercept_remainder=coefficients[0] - refined.coefficients[0]))


def _may_be_short(solution: Solution) -> bool:
    """By the first-order effect of rounding each column (Wedin 1973), which acts through the fit and the residuals."""
    line, basis = solution.line, solution.basis
    sizes = lengths(solution.r_factor)
    through_fit = sizes @ np.append(np.abs(line.slopes), 1)
    through_residuals = np.linalg.norm(sizes[:-1] @ np.abs(basis.whitener)) * np.sqrt(solution.rss)
    errors = EPSILON * lengths(basis.to_coefficients.T) * (through_fit + through_residuals)
    errors[0] += EPSILON * abs(line.level)
    return bool((errors > _TOLERATED_ERROR * np.abs(line.coefficients)).any())


def _iterate(solution: Solution, target: Values, weighting: Weighting) -> Plan[Floats]:
    columns, basis, coefficients = solution.line.columns, solution.basis, solution.line.coefficients
    for _ in range(_MOST_STEPS):
        gradient = yield from _gradient(columns.raw, target, weighting, coefficients)
        centred = gradient + gradient[:1] * -columns.shift
        step = basis.to_coefficients @ (centred.high @ basis.whitener)
        coefficients = coefficients + step
        if (np.abs(step) <= _SETTLED * np.abs(coefficients)).all():
            break
    return coefficients


def _gradient(columns: Values, target: Values, weighting: Weighting, coefficients: Floats) -> Plan[DoubleDouble]:
    def of(block: Block) -> DoubleDouble:
        x = columns(block)
        residuals = DoubleDouble.of(target(block)) + (DoubleDouble.of(x.T) * -coefficients[:, None]).sum()
        if weighting:
            residuals *= weighting(block)
        return (DoubleDouble(residuals.high[:, None], residuals.low[:, None]) * x).sum()

    return total(of)
