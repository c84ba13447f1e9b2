"""Errors that remember more than their last value. A long autoregression stands in for any ARMA process."""

import numpy as np

from regdiag.numerics.ar1_likelihood import Ar1Likelihood
from regdiag.numerics.arrays import Bools, Floats, Ints, side_by_side
from regdiag.numerics.ols import Ols

_ROWS_FOR_A_LAG = 10
_MOST_ROUNDS = 8
_SETTLED = 0.1  # in deviance
_LARGEST = 1 - 1e-9


def serial_deviance(fit: Ols, ar1: Ar1Likelihood, starts: Bools) -> float:
    """Of the regression under the autoregressive errors that suit it best, with a penalty for each lag past the first.

    The penalty is Hannan and Quinn's (1979), and the longest order Schwert's (1989). From the fit with AR(1) errors,
    the coefficients and the errors' process are estimated in turn.
    """
    most = min(fit.df // _ROWS_FOR_A_LAG, int(12 * (fit.n / 100) ** 0.25))
    places = np.arange(fit.n)
    depths = places - np.maximum.accumulate(np.where(starts, places, 0))
    matrix, penalty = side_by_side(fit.q, fit.residuals), 2 * np.log(np.log(fit.n))
    best, partials = ar1.deviance, np.array([ar1.rho])
    for _ in range(_MOST_ROUNDS if most > 1 else 0):
        shocks = innovations(matrix, partials, depths)
        gram = shocks.T @ shocks
        errors = fit.residuals - fit.q @ np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1])[0]
        partials, deviances = burg(errors, depths, most)
        deviances += penalty * np.arange(most)
        if (order := int(deviances.argmin()) + 1) == 1 or not deviances.min() < best - _SETTLED:
            break
        best, partials = float(deviances.min()), partials[:order]
    return best


def burg(errors: Floats, depths: Ints, most: int) -> tuple[Floats, Floats]:
    """The partial autocorrelations by Burg's (1975) method, and the exact deviance of each order from 1 to `most`.

    `depths` says how many rows lead up to each without a gap.
    """
    forward = backward = errors
    partials, deviances, jacobian = np.zeros(most), np.zeros(most), 0.0
    for lag in range(most):
        known = depths > lag
        now, before = forward[known], np.roll(backward, 1)[known]
        partials[lag] = np.clip(2 * (now @ before) / (now @ now + before @ before + 1e-300), -_LARGEST, _LARGEST)
        forward, backward = _lattice_step(forward, backward, partials[lag], known)
        jacobian += (len(errors) - len(now)) * np.log1p(-(partials[lag] ** 2))
        deviances[lag] = len(errors) * np.log(forward @ forward + 1e-300) - jacobian
    return partials, deviances


def innovations(values: Floats, partials: Floats, depths: Ints) -> Floats:
    """What the earlier rows do not predict, at one variance: Prais and Winsten's transformation for any order."""
    forward = backward = values
    for lag, partial in enumerate(partials):
        forward, backward = _lattice_step(forward, backward, partial, depths > lag)
    return forward


def _lattice_step(forward: Floats, backward: Floats, partial: float, known: Bools) -> tuple[Floats, Floats]:
    """The errors of predicting ahead and back from one more row. Rows that lack it are only rescaled."""
    before = np.roll(backward, 1, axis=0)
    ahead = forward - partial * before
    ahead[~known] = forward[~known] * np.sqrt(1 - partial**2)
    return ahead, before - partial * forward
