"""A smooth transition. Given its threshold and scale the model is linear, so the search is over those two alone.

What is a long way along q depends on how dense the rows are there, so no single unit suits a skewed q. The grid's
scales reach down to the local spacing, and each descent measures its steps in the scale that it starts from.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from regdiag.engine.plans import Plan
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.nonlinear.convergence import Attempt, Optimum, best_first, converge
from regdiag.estimators.nonlinear.curves import Curve, Transition
from regdiag.estimators.nonlinear.problem import NonlinearProblem, partial_out
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats

_SHARES = np.linspace(0.05, 0.95, 19)
_TAIL_SHARES = np.array([0.003, 0.01, 0.025])
_EVEN_PLACES = 9
_SCALES_IN_A_GAP = 8
_MOST_SCALES = 48
_STARTS = 5
_WIDEST_LOG_STEP = 20
_WORST_CONDITION = 1e8  # of the normal equations
_NEGLIGIBLE = 1e-12


def search_transition(problem: NonlinearProblem, linear: RegressionFit, free: Bools) -> Plan[Optimum]:
    """The best of several descents from the local minima of a grid."""
    problem.require_distinct(4)
    rows, middle = problem.subsample, float(np.median(problem.q))
    q = problem.q - middle
    basis, linear_residuals = partial_out(linear.q(rows), linear.residuals(rows))
    linear_residuals /= np.linalg.norm(linear_residuals) or 1.0

    def residuals(threshold: float, scale: float) -> Floats:
        # Either regime's share spans the same model. That of the rarer one loses fewer digits to the projection.
        changes = basis * special.expit((q - threshold) / np.copysign(scale, threshold))[:, None]
        return _residuals_on(changes - basis @ (basis.T @ changes), linear_residuals)

    def descend(threshold: float, scale: float) -> Attempt:
        def moved(step: Floats) -> tuple[float, float]:
            return threshold + scale * step[0], scale * np.exp(np.clip(step[1], -_WIDEST_LOG_STEP, _WIDEST_LOG_STEP))

        found = optimize.least_squares(lambda step: residuals(*moved(step)), np.zeros(2), max_nfev=50)
        shape = np.add(moved(found.x), [middle, 0])
        curve = Transition(problem.design, problem.kind, np.append(np.zeros(len(free) - 2), shape))
        slopes = problem.slopes_on(problem.weighted(curve.columns(rows)) * free[:-2])
        return Attempt(curve.at(np.append(slopes, shape)), int(found.njev))

    starts = _grid_minima(_places(q, linear.k), lambda *point: float(np.linalg.norm(residuals(*point))))
    attempts = best_first(problem, (descend(*start) for start in starts[:_STARTS]))
    return (yield from converge(problem, attempts, free, functools.partial(_advise, problem)))


def _residuals_on(columns: Floats, target: Floats) -> Floats:
    gram = columns.T @ columns
    eigenvalues = np.linalg.eigvalsh(gram)
    if eigenvalues[0] * _WORST_CONDITION > eigenvalues[-1] > _NEGLIGIBLE**2:
        return target - columns @ np.linalg.solve(gram, target @ columns)
    directions, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    directions = directions[:, sizes > _NEGLIGIBLE]
    return np.asarray(target - directions @ (target @ directions))


def _places(q: Floats, coefficients: int) -> Floats:
    """Quantiles, as far into the tails as leaves a regime enough rows; and even steps, for where the rows are thin."""
    tails = _TAIL_SHARES[_TAIL_SHARES * len(q) >= coefficients + 2]
    places = np.unique(np.quantile(q, np.concatenate([tails, _SHARES, 1 - tails]), method="nearest"))
    if len(places) < 4:  # one value fills most of the rows
        return _places(np.unique(q), coefficients)
    return np.union1d(places, np.linspace(places[0], places[-1], _EVEN_PLACES)[1:-1])


def _grid_minima(places: Floats, distance: Callable[[float, float], float]) -> list[tuple[float, float]]:
    """The thresholds and scales that no neighbour on the grid betters, best first."""
    gaps = np.gradient(places)
    widest, finest = np.ptp(places) / 2, gaps / _SCALES_IN_A_GAP
    scales = np.geomspace(finest.min(), widest, min(_MOST_SCALES, int(np.log2(widest / finest.min())) + 2))
    # Thresholds much less than a scale apart give the same curve, so they share a point.
    points = [[(float(np.round(2 * place / scale) * scale / 2), float(scale)) for scale in scales] for place in places]
    distance = functools.cache(distance)
    surface = np.full((len(places), len(scales)), np.inf)
    for i, j in np.argwhere(scales >= finest[:, None]):
        surface[i, j] = distance(*points[i][j])
    around = np.lib.stride_tricks.sliding_window_view(np.pad(surface, 1, constant_values=np.inf), (3, 3))
    minima = np.argwhere(np.isfinite(surface) & (surface <= around.min(axis=(2, 3))))
    return sorted({points[i][j] for i, j in minima}, key=lambda point: (distance(*point), point))


def _advise(problem: NonlinearProblem, curve: Curve) -> str:
    threshold, scale = curve.parameters[-2:]
    u = (problem.q - threshold) / scale
    if len(np.unique(u[np.abs(u) < 2])) < min(np.sum(u < -4), np.sum(u > 4)):
        return f"The change looks abrupt: try {option('model', 'threshold')}."
    kink = option("model", "kink")
    return f"No transition begins and ends within the range of {problem.on}. Try {kink}, or the linear model."
