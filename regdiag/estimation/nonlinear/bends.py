"""Power, Box-Cox and exponential regressors. Given the rate the model is linear, so the search is along one line."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import optimize

from regdiag.design.blocks import Block
from regdiag.errors import UserError
from regdiag.estimation.least_squares import Solution, solve
from regdiag.estimation.nonlinear.convergence import Attempt, Optimum, best_first, converge, not_converged
from regdiag.estimation.nonlinear.curves import Bend, Curve, on_values
from regdiag.estimation.nonlinear.problem import Problem, regress
from regdiag.language.parser import spell_name
from regdiag.numerics.arrays import Bools, Floats

_GRID_RATIO = 1.25
_PEAKS = 3
_LARGEST_EXPONENT = 300  # beyond it, a coefficient's variance leaves the range of a float
_STRAIGHT = 1e-9


def solve_other_columns(problem: Problem) -> Solution:
    """The linear model with zeros for q, since what a straight q explains, a bent one does not."""
    model, column = problem.design.model, problem.column_of_q()

    def others(block: Block) -> Floats:
        return np.where(np.arange(model.layout.width) == column, 0, model.layout.matrix(block))

    return problem.sample.run(solve(others, model.target, problem.weighting, intercept=model.layout.intercept))


def search_bend(problem: Problem, others: Solution, free: Bools) -> Optimum:
    if problem.kind != "exp-regressor":
        _require_positive(problem)
    problem.require_distinct(2 if others.constant is None else 3)
    constant = np.zeros(len(free) - 1) if others.constant is None else others.basis.to_coefficients @ others.constant
    if problem.design.model.layout.intercept:
        constant = np.eye(1, len(constant))[0]
    blank = Bend(problem.design, problem.kind, np.zeros(len(free)), problem.column_of_q(), 0.0, 0.0, constant)
    t = np.unique(blank.exponent(problem.held))
    # Without a constant to absorb it, the −1 of Box and Cox ties the curve to q = 1.
    low, high = (0.0, 0.0) if problem.kind == "box-cox" and not constant.any() else (float(t[0]), float(t[-1]))

    def bent(rate: float) -> Bend:
        centre = high if rate > 0 else low  # so that the exponential stays below 1
        origin = centre if abs(rate * centre) > _LARGEST_EXPONENT else 0.0
        return replace(blank, parameters=np.append(blank.parameters[:-1], rate), centre=centre, origin=origin)

    x = problem.weigh(problem.design.model.layout.matrix(problem.held)) * others.basis.kept
    basis = x @ regress(x).whitener
    residuals = problem.target - basis @ (problem.target @ basis)

    def distance(rate: float) -> float:
        shape = problem.weigh(bent(rate).shape(problem.held))
        shape = shape - basis @ (shape @ basis)
        left = np.linalg.norm(residuals - shape * (shape @ residuals) / (shape @ shape))
        return float(left if np.isfinite(left) else np.linalg.norm(residuals))

    def refine(below: float, above: float) -> Attempt:
        options = {"xatol": 1e-9 * (above - below)}
        found = optimize.minimize_scalar(distance, bounds=(below, above), method="bounded", options=options)
        curve = bent(found.x)
        x[:, curve.column] = problem.weigh(curve.shape(problem.held))
        return Attempt(curve.at(np.append(regress(x, problem.target).coefficients[:, 0], found.x)), int(found.nit))

    rates = _rates(t, max(t[-1], high) - min(t[0], low))
    profile = np.array([np.inf, *map(distance, rates), np.inf])
    dips = np.flatnonzero((profile[1:-1] <= profile[:-2]) & (profile[1:-1] <= profile[2:]))
    deepest = dips[np.argsort(profile[dips + 1], kind="stable")[:_PEAKS]]
    attempts = [refine(rates[max(dip - 1, 0)], rates[min(dip + 1, len(rates) - 1)]) for dip in deepest]
    optimum = converge(problem, best_first(problem, attempts), free, partial(_advise, problem))
    if problem.kind != "box-cox" and constant.any() and abs(optimum.curve.parameters[-1]) * np.ptp(t) < _STRAIGHT:
        straight = f"log({problem.on})" if problem.kind == "power" else problem.on
        trouble = f"{optimum.curve.names[-1]} is zero, which leaves the coefficient of {problem.on} infinite"
        raise not_converged(trouble, f"Use {straight} in a linear model.")
    return optimum


def _rates(t: Floats, width: float) -> Floats:
    """From nearly straight, to so steep that the curve is flat at all but the last of the sorted values `t`."""

    def up_to(gap: float) -> Floats:
        steepest = 15 / max(gap, 1e-9 * width)
        return np.asarray(np.exp(np.arange(np.log(0.05), np.log(steepest * width), np.log(_GRID_RATIO))) / width)

    return np.concatenate([-up_to(t[1] - t[0])[::-1], up_to(t[-1] - t[-2])])


def _require_positive(problem: Problem) -> None:
    design = problem.design
    if row := problem.first_row(lambda block: on_values(design, block) <= 0):
        raise UserError(
            f"{problem.sample.source}, row {row.frame.rows[0]}: {problem.on} is {on_values(design, row)[0]:g}, but "
            f"--model {problem.kind} needs it positive. Add --where '{spell_name(problem.on)} > 0', or try "
            "--model exp-regressor."
        )


def _advise(problem: Problem, _: Curve) -> str:
    return (
        f"The effect of {problem.on} may be too weak to have a shape, or rest on its most extreme rows. "
        f"Try the linear model, poly({problem.on}, 2) or --model kink."
    )
