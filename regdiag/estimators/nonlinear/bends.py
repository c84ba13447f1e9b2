"""Power, Box-Cox and exponential regressors. Given the rate the model is linear, so the search is along one line.

The search measures t from a value inside the data, so that neither q's units nor its offset costs digits. Where the
other columns can absorb a constant, it bends t by `growth`, which stays identified as the rate passes through zero.
"""

from functools import partial

import numpy as np
from scipy import optimize

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.least_squares import solve
from regdiag.estimation.solution import Solution
from regdiag.estimators.nonlinear.convergence import Attempt, Optimum, best_first, converge, not_converged
from regdiag.estimators.nonlinear.curves import Bend, Curve, growth, on_values
from regdiag.estimators.nonlinear.problem import NonlinearProblem, first_row, partial_out
from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.records import replace

_GRID_RATIO = 1.25
_MOST_MINIMA = 3
_STRAIGHT = 1e-9
_LARGEST_EXPONENT = 300  # beyond it, a coefficient's variance leaves the range of a float
_SMALLEST_BOX_COX_EXPONENT = -18  # below it, q^λ − 1 keeps less than half of the digits of q^λ


def search_bend(problem: NonlinearProblem, near: Bend | None) -> Plan[Optimum]:
    """`near` is an earlier fit, whose origin is kept so that the coefficients stay comparable."""
    column = problem.column_of_q()
    if problem.kind != "exp-regressor":
        yield from _require_positive(problem)
    others = yield from _solve_other_columns(problem, column)
    free = np.append(others.basis.kept, True)
    free[column] = True
    has_constant = others.constant is not None
    problem.require_rows(int(free.sum()))
    problem.require_distinct(2 + has_constant)
    blank = Bend(problem.design, problem.kind, np.zeros(len(free)), column, has_constant or problem.kind == "box-cox")
    attempts = best_first(problem, _minima_along_rate(problem, blank, others))
    optimum = yield from converge(problem, attempts, free, partial(_advise, problem))
    assert isinstance(optimum.curve, Bend)
    rate = optimum.curve.parameters[-1]
    if problem.kind != "box-cox" and has_constant and abs(rate) * np.ptp(blank.exponent(problem.subsample)) < _STRAIGHT:
        straight = f"log({problem.on})" if problem.kind == "power" else problem.on
        trouble = f"{blank.names[-1]} is zero, which leaves the coefficient of {problem.on} infinite"
        raise not_converged(trouble, f"Use {straight} in a linear model.")
    origin = near.origin if near else _reporting_origin(optimum.curve)
    return replace(optimum, curve=_as_reported(optimum.curve, origin, others))


def _solve_other_columns(problem: NonlinearProblem, column: int) -> Plan[Solution]:
    """The linear model with zeros for q, since what a straight q explains, a bent one does not."""
    model = problem.design.model

    def others(block: Block) -> Floats:
        return np.where(np.arange(model.layout.width) == column, 0, model.layout.matrix(block))

    return solve(others, model.target, problem.weighting, intercept=model.layout.intercept)


def _minima_along_rate(problem: NonlinearProblem, blank: Bend, others: Solution) -> list[Attempt]:
    t = np.unique(blank.exponent(problem.subsample))
    # Without a constant to absorb it, the −1 of Box and Cox ties the curve to q = 1.
    low, high = (0.0, 0.0) if blank.is_growth and others.constant is None else (float(t[0]), float(t[-1]))
    model, rows = problem.design.model, problem.subsample
    x = problem.weighted(model.layout.matrix(rows)) * others.basis.kept
    basis, residuals = partial_out(
        problem.weighted(others.basis.coordinates(rows)),
        problem.weighted(others.line.residuals(model.target(rows), rows)),
    )

    def bent(rate: float) -> Bend:
        origin = high if rate > 0 else low  # so that the exponential stays below 1
        return replace(blank, parameters=np.append(blank.parameters[:-1], rate), origin=origin)

    def distance(rate: float) -> float:
        shape = problem.weighted(bent(rate).shape(rows))
        shape = shape - basis @ (shape @ basis)
        left = np.linalg.norm(residuals - shape * (shape @ residuals) / (shape @ shape))
        return float(left if np.isfinite(left) else np.linalg.norm(residuals))

    def refine(below: float, above: float) -> Attempt:
        options = {"xatol": 1e-9 * (above - below)}
        found = optimize.minimize_scalar(distance, bounds=(below, above), method="bounded", options=options)
        curve, columns = bent(found.x), x.copy()
        columns[:, curve.column] = problem.weighted(curve.shape(rows))
        slopes = problem.slopes_on(columns)
        return Attempt(curve.at(np.append(slopes, found.x)), int(found.nit))

    rates = _rates(t, max(t[-1], high) - min(t[0], low))
    profile = np.array([np.inf, *map(distance, rates), np.inf])
    minima = np.flatnonzero((profile[1:-1] <= profile[:-2]) & (profile[1:-1] <= profile[2:]))
    deepest = minima[np.argsort(profile[minima + 1], kind="stable")[:_MOST_MINIMA]]
    return [refine(rates[max(i - 1, 0)], rates[min(i + 1, len(rates) - 1)]) for i in deepest]


def _reporting_origin(curve: Bend) -> float:
    """Zero, as in the model's formula, unless floats cannot hold the curve in that form."""
    least = _SMALLEST_BOX_COX_EXPONENT if curve.kind == "box-cox" else -_LARGEST_EXPONENT
    return 0.0 if least < curve.parameters[-1] * curve.origin < _LARGEST_EXPONENT else curve.origin


def _as_reported(curve: Bend, origin: float, others: Solution) -> Bend:
    """The same function, in the shape that its kind names and with t measured from `origin`."""
    parameters = curve.parameters.copy()
    size, rate, shift = parameters[curve.column], parameters[-1], origin - curve.origin
    parameters[curve.column] *= np.exp(rate * shift)
    if others.constant is not None:
        is_box_cox = curve.kind == "box-cox"
        intercept = curve.design.model.layout.intercept
        constant = np.eye(1, len(parameters) - 1)[0] if intercept else others.basis.to_coefficients @ others.constant
        parameters[:-1] += constant * size * (growth(shift, rate) if is_box_cox else -1 / rate)
        parameters[curve.column] /= 1 if is_box_cox else rate
    return replace(curve, parameters=parameters, is_growth=curve.kind == "box-cox", origin=origin)


def _rates(t: Floats, width: float) -> Floats:
    """From nearly straight, to so steep that the curve is flat at all but the last of the sorted values `t`."""

    def up_to(gap: float) -> Floats:
        steepest = 15 / max(gap, 1e-9 * width)
        return np.asarray(np.exp(np.arange(np.log(0.05), np.log(steepest * width), np.log(_GRID_RATIO))) / width)

    return np.concatenate([-up_to(t[1] - t[0])[::-1], up_to(t[-1] - t[-2])])


def _require_positive(problem: NonlinearProblem) -> Plan[None]:
    design = problem.design
    if row := (yield from first_row(lambda block: on_values(design, block) <= 0)):
        raise UserError(
            f"{problem.source}, row {row.frame.rows[0]}: {problem.on} is {on_values(design, row)[0]:g}, but "
            f"{problem.model_option} needs it positive. Add {option('where', f'{spell_name(problem.on)} > 0')}, "
            f"or try {option('model', 'exp-regressor')}."
        )


def _advise(problem: NonlinearProblem, _: Curve) -> str:
    return (
        f"The effect of {problem.on} may be too weak to have a shape, or rest on its most extreme rows. "
        f"Try the linear model, poly({problem.on}, 2) or {option('model', 'kink')}."
    )
