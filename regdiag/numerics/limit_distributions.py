"""Tail probabilities that scipy lacks."""

import math

import numpy as np

from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import chi_squared_p

_CELLS = 80


def negative_form_p(eigenvalues: Floats) -> float:
    """P(Σ λⱼzⱼ² < 0) for independent standard normal z.

    This is Imhof's (1961) inversion, with the path moved to the saddle point so that a tiny p keeps its digits.
    """
    if eigenvalues.min() >= 0 or eigenvalues.max() <= 0:
        return float(eigenvalues.min() < 0)

    def log_integrand(s: Floats) -> Floats:
        return np.asarray(-np.log1p(-2 * np.outer(s, eigenvalues)).sum(axis=1) / 2 - np.log(-s))

    candidates = 1 / (1 + np.exp(-np.linspace(-14, 14, 400))) / (2 * eigenvalues.min())
    saddle = candidates[log_integrand(candidates).argmin()]
    width = (2 * ((eigenvalues / (1 - 2 * saddle * eigenvalues)) ** 2).sum() + saddle**-2) ** -0.5
    step = 0.04
    u = np.arange(step / 2, 40 if len(eigenvalues) < 50 else 10, step)
    heights = np.exp(log_integrand(saddle + 1j * width * np.sinh(u))).real
    return float(np.clip(heights @ np.cosh(u) * width * step / np.pi, 0, 1))


def sup_wald_p(statistic: float, df: int, trim: float) -> float:
    """Andrews' (1993) limit distribution for the largest Wald statistic over breaks between `trim` and 1 − `trim`.

    On a logit time scale the statistic is the squared length of an Ornstein-Uhlenbeck process. The chance that it ever
    passes a level comes from the eigenvalues of its generator, and far in the tail from their asymptotic form.
    """
    if statistic <= 1e-6:
        return 1.0
    duration = 2 * np.log((1 - trim) / trim)
    at_start = chi_squared_p(statistic, df)
    if at_start < 1e-9:
        log_density = df / 2 * np.log(statistic / 2) - statistic / 2 - math.lgamma(df / 2)
        return float(np.exp(log_density) * ((1 - df / statistic) * duration + 4 / statistic))
    coarse, fine = (_crossing_p(statistic, df, duration, cells) for cells in (_CELLS, 2 * _CELLS))
    crossing = fine * (fine / coarse) ** (1 / 3)  # Richardson's step: the error falls as the cells' width squared
    return float(min(1, at_start + (1 - at_start) * crossing))


def _crossing_p(statistic: float, df: int, duration: float, cell_count: int) -> float:
    """For a process that starts below the level."""

    def log_chi(radius: Floats) -> Floats:
        return np.asarray((df - 1) * np.log(radius) - radius**2 / 2)

    edges, step = np.linspace(max(0, min(statistic, df) ** 0.5 - 7), statistic**0.5, cell_count + 1, retstep=True)
    cells, walls = log_chi(edges[1:] - step / 2), log_chi(edges[1:])
    upward, downward = np.exp(walls - cells), np.exp(walls[:-1] - cells[1:])
    diagonal = upward + np.append(0, downward)
    diagonal[-1] += upward[-1]  # the level absorbs, and is half a cell away
    from scipy.linalg import eigh_tridiagonal  # slow to load

    rates, modes = eigh_tridiagonal(diagonal, -np.sqrt(upward[:-1] * downward))
    heights = np.exp(cells - cells.max())
    start = np.sqrt(heights / heights.sum())
    return float(-((start @ modes) ** 2) @ np.expm1(-rates * duration / (2 * step**2)))


def sup_wald_critical(alpha: float, df: int, trim: float) -> float:
    """To three digits, from three points between which log p is nearly straight."""
    from scipy import special  # slow to load

    statistics = special.chdtri(df, alpha / np.array([60, 20, 7]))
    log_p = np.log([sup_wald_p(statistic, df, trim) for statistic in statistics])
    return float(np.polyval(np.polyfit(log_p, statistics, 2), np.log(alpha)))


def kpss_p(statistic: float, *, has_trend: bool) -> float:
    """The upper tail of the integral of a squared Brownian bridge, or with a trend of a second-level one.

    This is Smirnov's alternating series of integrals between the zeros of the bridge's Fredholm determinant.
    """
    if statistic < 0.004:
        return 1.0
    j = np.arange(1, 41)
    if has_trend:
        halves = (j + 0.5) * np.pi
        for _ in range(20):
            halves = j * np.pi + np.arctan(halves)  # the roots of tan x = x
        low, high = 2 * np.pi * j, 2 * halves
    else:
        low, high = (2 * j - 1) * np.pi, 2 * j * np.pi
    angles = (np.arange(256)[:, None] + 0.5) * np.pi / 256
    r = low + (high - low) * np.sin(angles / 2) ** 2
    determinant = 12 * (2 - r * np.sin(r) - 2 * np.cos(r)) / r**4 if has_trend else np.sin(r) / r
    heights = np.exp(-statistic * r**2 / 2) / (r * np.sqrt(-determinant)) * (high - low) * np.sin(angles)
    return float(np.clip(heights.mean(axis=0) @ (-1.0) ** (j + 1), 0, 1))
