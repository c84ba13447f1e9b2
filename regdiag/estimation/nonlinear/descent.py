"""scipy's least-squares optimisers, on the held rows."""

from typing import Any

import numpy as np
from scipy import optimize

from regdiag.estimation.nonlinear.convergence import Attempt
from regdiag.estimation.nonlinear.curves import Curve
from regdiag.estimation.nonlinear.problem import Problem
from regdiag.numerics.arrays import Floats

_TOLERANCE = 1e-14
_FAR = 1e50  # stands for an undefined residual, so that the step which led to it is refused
_CELLS_TO_SPEND = 20_000_000


def descend(problem: Problem, start: Curve, axes: Floats, method: str, scaling: Any = 1.0) -> Attempt:
    """Search start + axes·z. One unit of z is the length of the first step."""
    block = problem.held

    def at(z: Floats) -> Curve:
        return start.at(start.parameters + axes @ z)

    unit = np.linalg.norm(problem.weigh(start.values(block)) - problem.target)
    if not (0 < unit < np.inf and axes.size):
        return Attempt(start, 0)

    def residuals(z: Floats) -> Floats:
        return _bounded((problem.weigh(at(z).values(block)) - problem.target) / unit, _FAR)

    def jacobian(z: Floats) -> Floats:
        return _bounded(problem.weigh(at(z).jacobian(block)) @ axes / unit, 0.0)

    result = optimize.least_squares(
        residuals,
        np.zeros(axes.shape[1]),
        jacobian,
        method=method,
        x_scale=scaling,
        ftol=_TOLERANCE,
        xtol=_TOLERANCE,
        gtol=_TOLERANCE,
        max_nfev=int(np.clip(_CELLS_TO_SPEND // (len(block) * axes.shape[1]), 200, 3_000)),
    )
    return Attempt(at(result.x), int(result.njev))


def _bounded(values: Floats, undefined: float) -> Floats:
    return np.clip(np.nan_to_num(values, nan=undefined), -_FAR, _FAR)
