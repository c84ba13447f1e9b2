"""Errors that remember more than their last value. A long autoregression stands in for any ARMA process."""

from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.ar1_likelihood import Ar1Likelihood
from regdiag.numerics.arrays import Bools, Floats, Ints, side_by_side
from regdiag.numerics.ols import Ols

_ROWS_FOR_A_LAG = 10
_MOST_ROUNDS = 8
_SETTLED = 0.1  # in deviance
_LEAST_RHO = 0.3  # below it a long memory is a season's, and no random walk's
_LARGEST = 1 - 1e-9


class Autoregression(Struct, frozen=True, eq=False, dict=True):
    """A regression under the autoregressive errors that suit it best."""

    fit: Ols
    positions: Ints
    ar1: Ar1Likelihood
    order: int
    deviance: float
    """With a penalty for each lag past the first."""

    @classmethod
    def of(cls, fit: Ols, positions: Ints, most: int | None = None) -> Self:
        """From the fit with AR(1) errors, the coefficients and the errors' process are estimated in turn.

        The penalty is Hannan and Quinn's (1979), and the longest order, unless `most` is given, Schwert's (1989).
        """
        ar1, depths = Ar1Likelihood.of(fit, positions), _depths(positions)
        most = min(fit.df // _ROWS_FOR_A_LAG, most or int(12 * (fit.n / 100) ** 0.25))
        matrix, penalty = side_by_side(fit.q, fit.residuals), 2 * np.log(np.log(fit.n))
        best, partials = ar1.deviance, np.array([ar1.rho])
        for _ in range(_MOST_ROUNDS if most > 1 else 0):
            shocks = innovations(matrix, partials, depths)
            gram = shocks.T @ shocks
            errors = fit.residuals - fit.q @ np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1])[0]
            found, deviances = burg(errors, depths, most)
            deviances += penalty * np.arange(most)
            if not deviances.min() < best - _SETTLED:
                break
            best, partials = float(deviances.min()), found[: deviances.argmin() + 1]
        return cls(fit, positions, ar1, len(partials), best)

    @cached_property
    def long_run(self) -> Ar1Likelihood:
        """Of the largest root, once the earlier changes are filtered out as Dickey and Fuller's lags are.

        Noise around a random walk pulls the plain ρ far below 1. The plain one stays if it is nearer to a unit root.
        """
        if self.order == 1 or self.ar1.rho < _LEAST_RHO:
            return self.ar1
        depths, residuals = _depths(self.positions), self.fit.residuals
        rows, lags = np.flatnonzero(depths >= self.order), np.arange(1, self.order)
        earlier = residuals[rows[:, None] - np.arange(1, self.order + 1)]
        weights = np.linalg.lstsq(side_by_side(earlier[:, 0], -np.diff(earlier)), residuals[rows])[0][1:]
        matrix = side_by_side(self.fit.q, residuals)
        filtered = matrix[rows] - sum(weight * matrix[rows - lag] for lag, weight in zip(lags, weights, strict=True))
        largest = Ar1Likelihood.of(Ols.of(filtered[:, :-1], filtered[:, -1]), self.positions[rows])
        return min(self.ar1, largest, key=lambda candidate: candidate.likelihood_ratio(1))


def _depths(positions: Ints) -> Ints:
    """How many rows lead up to each without a gap."""
    places, starts = np.arange(len(positions)), np.diff(positions, prepend=-2) > 1
    return places - np.maximum.accumulate(np.where(starts, places, 0))


def burg(errors: Floats, depths: Ints, most: int) -> tuple[Floats, Floats]:
    """The partial autocorrelations by Burg's (1975) method, and the exact deviance of each order from 1 to `most`."""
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
