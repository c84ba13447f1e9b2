"""scipy's least-squares optimisers, on the subsample."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from regdiag.estimators.nonlinear.convergence import Attempt
from regdiag.estimators.nonlinear.curves import Curve
from regdiag.estimators.nonlinear.problem import NonlinearProblem, regress
from regdiag.numerics.arrays import Bools, Floats

_TOLERANCE = 1e-14
_FAR = 1e50  # stands for an undefined residual, so that the step which led to it is refused
_CELLS_TO_SPEND = 20_000_000


def descend(problem: NonlinearProblem, start: Curve, axes: Floats, method: str = "trf", scaling: Any = 1.0) -> Attempt:
    """Search start + axes·z. One unit of z is the length of the first step."""

    def at(z: Floats) -> Curve:
        return start.at(start.parameters + axes @ z)

    def jacobian(z: Floats) -> Floats:
        return problem.weighted(at(z).jacobian(problem.subsample)) @ axes

    return _minimise(problem, at, jacobian, axes.shape[1], method, scaling)


def descend_separably(problem: NonlinearProblem, start: Curve, axes: Floats, linear: Bools) -> Attempt:
    """Variable projection, with Kaufman's Jacobian: the `linear` parameters are solved for at every step, so their
    starts do not matter, and no valley forms between them and the others."""

    @functools.lru_cache(maxsize=1)
    def solved(z: tuple[float, ...]) -> tuple[Curve, Floats]:
        curve = start.at(np.where(linear, 0, start.parameters + axes @ z))
        columns = problem.weighted(curve.jacobian(problem.subsample)[:, linear])
        span = regress(columns, problem.residuals(curve))
        curve.parameters[linear] = span.coefficients[:, 0]
        return curve, columns @ span.whitener

    def jacobian(z: Floats) -> Floats:
        curve, basis = solved(tuple(z))
        slopes = problem.weighted(curve.jacobian(problem.subsample)) @ axes
        return slopes - basis @ (basis.T @ slopes)

    return _minimise(problem, lambda z: solved(tuple(z))[0], jacobian, axes.shape[1], "trf", 1.0)


def _minimise(
    problem: NonlinearProblem,
    at: Callable[[Floats], Curve],
    jacobian: Callable[[Floats], Floats],
    size: int,
    method: str,
    scaling: Any,
) -> Attempt:
    start = at(np.zeros(size))
    unit = np.linalg.norm(problem.residuals(start))
    if not (0 < unit < np.inf and size):
        return Attempt(start, 0)
    result = optimize.least_squares(
        lambda z: _bounded(-problem.residuals(at(z)) / unit, _FAR),
        np.zeros(size),
        lambda z: _bounded(jacobian(z) / unit, 0.0),
        method=method,
        x_scale=scaling,
        ftol=_TOLERANCE,
        xtol=_TOLERANCE,
        gtol=_TOLERANCE,
        max_nfev=int(np.clip(_CELLS_TO_SPEND // (len(problem.subsample) * len(start.parameters)), 200, 3_000)),
    )
    return Attempt(at(result.x), int(result.njev))


def _bounded(values: Floats, undefined: float) -> Floats:
    return np.clip(np.nan_to_num(values, nan=undefined), -_FAR, _FAR)
