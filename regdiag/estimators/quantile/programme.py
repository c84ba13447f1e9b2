"""The linear programme of a quantile, for rows that are in memory.

Frisch-Newton steps (Portnoy and Koenker 1997) near the optimum until they show which rows lie on the fit. The fit
through those rows is then proved optimal by its dual (Ye 1992), so the answer is exact and rests on no stopping rule.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regdiag.errors import Undefined
from regdiag.numerics.arrays import EPSILON, Bools, Floats, lengths

_MOST_STEPS = 500
_TO_THE_BOUNDARY = 0.9995
_NEAR = 1e-5  # the mean gap, for the usual residual, from which a proof is worth trying
NOISE = 4096 * EPSILON
_DUAL_NOISE = 1e-9
_FARTHEST = 1e6  # usual residuals. A wild response can put least squares so far off that the digits would be lost


class Optimum(NamedTuple):
    coefficients: Floats
    free: Floats
    """Columns that span the directions in which other fits are as good."""


def sides_of(residuals: Floats, reach: Floats, coefficients: Floats, rounding: Floats | float = 0.0) -> Floats:
    """1 above the fit, −1 below it, and 0 on it to rounding. `reach` is the length of each row's regressors."""
    return np.asarray(
        np.sign(residuals) * (np.abs(residuals) > NOISE * np.linalg.norm(coefficients) * reach + rounding)
    )


def solve(x: Floats, y: Floats, tau: float, preferred: Floats) -> Optimum:
    """Minimises the check loss. The columns are independent. Of equally good fits, it is the nearest to `preferred`."""
    reach = lengths(x.T)
    x, y, reach = np.asfortranarray(x[reach > 0]), y[reach > 0], reach[reach > 0]
    if not y.any():
        return Optimum(np.zeros(x.shape[1]), np.zeros((x.shape[1], 0)))
    # In these units a row's residual compares with its dual, whatever its weight and however many rows it sums.
    usual = float(np.median(np.abs(y / reach)[y != 0]))
    y, preferred = y / usual, preferred / usual
    for coefficients, duals, sides in _guesses(x, y, tau, reach):
        if optimum := _proved(x, y, tau, reach, coefficients, duals, sides):
            if optimum.free.size:
                optimum = _nearest(x / reach[:, None], y / reach, sides, optimum, preferred)
            return optimum._replace(coefficients=optimum.coefficients * usual)
    raise Undefined("rounding hides which rows lie on the fit")


def _guesses(x: Floats, y: Floats, tau: float, reach: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """The late iterates of Mehrotra's predictor and corrector, each with the side on which it puts each row.

    A row's dual lies `up` above its least value, τ − 1, and `down` below its greatest, τ. Its residual is
    `over` − `under`. At the optimum up·under and down·over are zero.
    """
    coefficients, up, down = np.zeros(x.shape[1]), np.full(len(y), 1 - tau), np.full(len(y), tau)
    over, under = np.maximum(y, 0) + reach, np.maximum(-y, 0) + reach
    first_gap = float(np.median(reach))
    for _ in range(_MOST_STEPS):
        gap = (up @ under + down @ over) / (2 * len(y))
        if gap < _NEAR * first_gap:
            yield coefficients, up - (1 - tau), 1.0 * (over > down * reach) - (under > up * reach)
        if not gap > EPSILON**3 * first_gap:
            return
        under_rate, over_rate = under / up, over / down
        weights, residuals = 1 / (under_rate + over_rate), y - x @ coefficients
        inverse, infeasible = _inverse((x.T * weights) @ x), (up - (1 - tau)) @ x
        under_aim = over_aim = np.zeros(1)
        for is_corrector in (False, True):
            pull = residuals + under_aim - over_aim
            step = inverse @ ((weights * pull) @ x + infeasible)
            rise = weights * (pull - x @ step)
            under_step, over_step = under_aim - under - under_rate * rise, over_aim - over + over_rate * rise
            dual = _stride(min((rise / up).min(), -(rise / down).max()))
            primal = _stride(min((under_step / under).min(), (over_step / over).min()))
            moved = up + dual * rise, down - dual * rise, under + primal * under_step, over + primal * over_step
            if not is_corrector:
                aim = gap * ((moved[0] @ moved[2] + moved[1] @ moved[3]) / (2 * len(y) * gap)) ** 3
                under_aim, over_aim = (aim - rise * under_step) / up, (aim + rise * over_step) / down
        coefficients, (up, down, under, over) = coefficients + primal * step, moved


def _stride(steepest_fall: float) -> float:
    return _TO_THE_BOUNDARY / max(-steepest_fall, _TO_THE_BOUNDARY)


def _inverse(gram: Floats) -> Floats:
    """Near a fit that is not unique the matrix is singular to rounding, and the steps along that face do not matter."""
    scales = np.outer(*[np.sqrt(np.diag(gram))] * 2)
    return np.asarray(np.linalg.pinv(gram / scales, rcond=8 * EPSILON, hermitian=True) / scales)


def _proved(
    x: Floats, y: Floats, tau: float, reach: Floats, coefficients: Floats, duals: Floats, sides: Floats
) -> Optimum | None:
    """The nearest fit and duals that agree with the sides exactly, if they are feasible."""
    is_on: Bools = sides == 0
    left, values, right, free = _spaces(x[is_on] / reach[is_on, None])
    coefficients = free @ (coefficients @ free)
    for _ in range(2):  # the second step takes up the rounding of the first
        coefficients = coefficients + ((y[is_on] - x[is_on] @ coefficients) / reach[is_on]) @ left / values @ right
    found = sides_of(y - x @ coefficients, reach, coefficients)
    if ((found != 0) & (found != sides)).any():
        return None
    duals = np.where(is_on, duals, tau - (sides < 0))
    duals[is_on] -= left @ (right @ (duals @ x) / values) / reach[is_on]
    is_inside = (np.abs(duals - (tau - 0.5)) <= 0.5 + _DUAL_NOISE).all()
    is_balanced = np.linalg.norm(duals @ x) <= NOISE * ((np.abs(duals) + tau * (1 - tau)) @ reach)
    return Optimum(coefficients, free) if is_inside and is_balanced else None


def _spaces(rows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The singular value decomposition to the rows' rank, and columns that span their null space."""
    left, values, right = np.linalg.svd(rows, full_matrices=len(rows) < rows.shape[1])
    rank = int((values > 1e-11 * values.max(initial=0)).sum())
    return left[:, :rank], values[:rank], right[:rank], right[rank:].T


def _nearest(x: Floats, y: Floats, sides: Floats, optimum: Optimum, preferred: Floats) -> Optimum:
    """Among the fits that leave each row on its side or on the fit, by Lawson and Hanson's least distance."""
    from scipy.optimize import nnls  # slow to load

    start, free = optimum
    wanted = (preferred - start) @ free
    wanted *= _FARTHEST / max(_FARTHEST, float(np.linalg.norm(wanted)))
    pushes, slack = sides[:, None] * (x @ free), sides * (y - x @ start)
    binds = (lengths(pushes.T) > 1e-9) & (slack <= 2 * np.linalg.norm(wanted))
    pushes, slack = pushes[binds], slack[binds]
    if (excess := pushes @ wanted - slack).max(initial=0) > 0:
        system = np.vstack([-pushes.T, excess / excess.max()])
        is_met = nnls(system, np.eye(len(system))[-1], maxiter=30 * max(system.shape))[0] > 0
        for _ in range(2):
            wanted -= np.linalg.lstsq(pushes[is_met], pushes[is_met] @ wanted - slack[is_met])[0]
    nearest = start + free @ wanted
    return Optimum(nearest * (np.linalg.norm(nearest) > NOISE * np.linalg.norm(start)), free)
