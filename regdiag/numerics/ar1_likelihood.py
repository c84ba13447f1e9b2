"""The likelihood of a regression with AR(1) errors, on a grid of ρ that reaches a unit root."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Bools, Floats, Ints, side_by_side
from regdiag.numerics.ols import Ols

_CELLS_AT_ONCE = 2_000_000


class Ar1Likelihood(Struct, frozen=True):
    """Deviances, each up to a constant."""

    rhos: Floats
    deviances: Floats
    restricted: Floats
    """By REML, whose ρ is nearly unbiased and whose ratio is close to χ² even at a unit root (Chen and Deo 2009)."""

    @classmethod
    def of(cls, fit: Ols, positions: Ints) -> Self:
        """The rows' positions may have gaps, across which the errors are correlated too."""
        matrix, k = side_by_side(fit.q, fit.residuals / np.sqrt(fit.rss)), fit.q.shape[1]
        gaps, earlier = np.diff(positions, prepend=-np.inf), np.roll(matrix, 1, axis=0)
        starts = gaps > 1
        now, before = matrix[~starts], earlier[~starts]
        whole, crossed, lagged = now.T @ now, now.T @ before, before.T @ before
        rhos = np.concatenate([np.arange(-18, 14) / 20, 1 - np.geomspace(0.3, 0.05 / (np.ptp(positions) + 1), 40)])
        carried = rhos[:, None] ** gaps[starts]
        scales = np.sqrt((1 - rhos[:, None] ** 2) / (1 - carried**2))
        regressors, together = [], []
        for some in np.array_split(np.arange(len(rhos)), min(len(rhos), 1 + len(rhos) * k * k // _CELLS_AT_ONCE)):
            rho = rhos[some, None, None]
            firsts = (matrix[starts] - carried[some, :, None] * earlier[starts]) * scales[some, :, None]
            grams = whole - rho * (crossed + crossed.T) + rho**2 * lagged + firsts.mT @ firsts
            regressors.append(np.linalg.slogdet(grams[:, :k, :k])[1])
            together.append(np.linalg.slogdet(grams)[1])
        volume = np.concatenate(regressors)
        log_rss = np.concatenate(together) - volume + np.log(fit.rss)
        jacobian = 2 * np.log(scales).sum(axis=1)
        return cls(rhos, fit.n * log_rss - jacobian, (fit.n - k) * log_rss + volume - jacobian)

    @property
    def rho(self) -> float:
        return float(self.rhos[self.restricted.argmin()])

    @property
    def deviance(self) -> float:
        return float(self.deviances.min())

    def likelihood_ratio(self, rho: float) -> float:
        """The restricted likelihood ratio against this value."""
        return float(self.restricted[np.abs(self.rhos - rho).argmin()] - self.restricted.min())


def quasi_difference(values: Floats, rho: float, starts: Bools) -> Floats:
    """Prais and Winsten's transformation. `starts` marks each row that does not follow the one before it."""
    changed = values - rho * np.roll(values, 1, axis=0)
    changed[starts] = values[starts] * np.sqrt(1 - rho**2)
    return np.asarray(changed)


def whitened(fit: Ols, rho: float, starts: Bools) -> Ols:
    return Ols.of(quasi_difference(fit.q, rho, starts), quasi_difference(fit.residuals, rho, starts), fit.absorbed)
