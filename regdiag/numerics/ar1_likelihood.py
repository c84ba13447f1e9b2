"""The likelihood of a regression with AR(1) errors, on a grid of ρ that reaches a unit root."""

from typing import Self

import numpy as np

from regdiag.numerics.arrays import Bools, Floats, side_by_side
from regdiag.numerics.ols import Ols
from regdiag.structs import dataclass

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Ar1Likelihood:
    """Deviances, each up to a constant."""

    rhos: Floats
    deviances: Floats
    restricted: Floats
    """By REML, whose ρ is nearly unbiased and whose ratio is close to χ² even at a unit root (Chen and Deo 2009)."""

    @classmethod
    def of(cls, fit: Ols, starts: Bools) -> Self:
        """`starts` marks each row that does not follow the one before it."""
        matrix, k = side_by_side(fit.q, fit.residuals / np.sqrt(fit.rss)), fit.q.shape[1]
        earlier = np.roll(matrix, 1, axis=0) * ~starts[:, None]
        whole, crossed = matrix.T @ matrix, matrix.T @ earlier
        lagged = earlier.T @ earlier - matrix[starts].T @ matrix[starts]
        rhos = np.concatenate([np.arange(-18, 14) / 20, 1 - np.geomspace(0.3, 0.05 / fit.n, 40)])
        regressors, together = [], []
        for part in np.array_split(rhos[:, None, None], min(len(rhos), 1 + len(rhos) * k * k // _CELLS_AT_ONCE)):
            grams = whole - part * (crossed + crossed.T) + part**2 * lagged
            regressors.append(np.linalg.slogdet(grams[:, :k, :k])[1])
            together.append(np.linalg.slogdet(grams)[1])
        volume = np.concatenate(regressors)
        log_rss = np.concatenate(together) - volume + np.log(fit.rss)
        jacobian = starts.sum() * np.log1p(-(rhos**2))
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
    """Prais and Winsten's transformation."""
    changed = values - rho * np.roll(values, 1, axis=0)
    changed[starts] = values[starts] * np.sqrt(1 - rho**2)
    return np.asarray(changed)


def whitened(fit: Ols, rho: float, starts: Bools) -> Ols:
    return Ols.of(quasi_difference(fit.q, rho, starts), quasi_difference(fit.residuals, rho, starts), fit.absorbed)
