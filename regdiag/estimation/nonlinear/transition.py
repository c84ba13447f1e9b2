"""A smooth transition. Given its place and scale the model is linear, so the search is over those two alone."""

from functools import partial

import numpy as np
from scipy import optimize, special

from regdiag.engine.plans import Plan
from regdiag.estimation.nonlinear.convergence import Attempt, Optimum, best_first, converge
from regdiag.estimation.nonlinear.curves import Curve, Transition
from regdiag.estimation.nonlinear.problem import NonlinearProblem, regress
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats

_SHARES = np.linspace(0.05, 0.95, 19)
_LOG_SCALES = np.log(2) * np.arange(-6, 1)
_STARTS = 4
_WIDEST_LOG_SCALE = 20
_RIDGE = 1e-13


def search_transition(problem: NonlinearProblem, free: Bools) -> Plan[Optimum]:
    problem.require_distinct(4)
    q, width = problem.q, problem.design.model.layout.width
    middle = np.median(q)
    spread = float(np.ptp(np.quantile(q, [0.15, 0.85])) / 2 or q.std())
    u = (q - middle) / spread
    x = problem.weigh(problem.design.model.layout.matrix(problem.subsample)) * free[:width]
    basis = x @ regress(x).whitener
    linear_residuals = problem.target - basis @ (problem.target @ basis)
    unit = np.linalg.norm(linear_residuals) or 1.0

    def scale_of(point: Floats) -> float:
        return float(np.exp(np.clip(point[1], -_WIDEST_LOG_SCALE, _WIDEST_LOG_SCALE)))

    def residuals(point: Floats) -> Floats:
        changes = basis * special.expit((u - point[0]) / scale_of(point))[:, None]
        changes -= basis @ (basis.T @ changes)
        slopes = np.linalg.solve(changes.T @ changes + _RIDGE * np.eye(basis.shape[1]), linear_residuals @ changes)
        return np.asarray((linear_residuals - changes @ slopes) / unit)

    def refine(start: Floats) -> Attempt:
        found = optimize.least_squares(lambda step: residuals(start + step), np.zeros(2), x_scale=0.25, max_nfev=50)
        shape = [middle + spread * (start + found.x)[0], spread * scale_of(start + found.x)]
        curve = Transition(problem.design, problem.kind, np.append(np.zeros(2 * width), shape))
        slopes = regress(problem.weigh(curve.columns(problem.subsample)) * free[:-2], problem.target).coefficients[:, 0]
        return Attempt(curve.at(np.append(slopes, shape)), int(found.njev))

    grid = np.array([[(place, size) for size in _LOG_SCALES] for place in np.unique(np.quantile(u, _SHARES))])
    distances = np.array([[np.linalg.norm(residuals(point)) for point in row] for row in grid])
    attempts = best_first(
        problem, map(refine, grid[_local_minima(distances)][np.argsort(distances[_local_minima(distances)])[:_STARTS]])
    )
    return converge(problem, attempts, free, partial(_advise, problem, spread))


def _local_minima(surface: Floats) -> Bools:
    """The cells that no neighbour lies below."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(surface, 1, constant_values=np.inf), (3, 3))
    return np.asarray(surface <= around.min(axis=(2, 3)))


def _advise(problem: NonlinearProblem, spread: float, curve: Curve) -> str:
    threshold, scale = curve.parameters[-2:]
    if scale < spread / 10 and problem.q.min() < threshold < problem.q.max():
        return f"The change looks abrupt: try {option('model', 'threshold')}."
    kink = option("model", "kink")
    return f"No transition begins and ends within the range of {problem.on}. Try {kink}, or the linear model."
