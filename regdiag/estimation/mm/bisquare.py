"""Tukey's bisquare, and the scale that it defines. `u` is a residual over the scale times the tuning constant."""

import numpy as np

from regdiag.numerics.arrays import Floats

BREAKDOWN = 1.54764
"""The tuning constant of an S-estimate that up to half of the rows cannot move."""
EFFICIENCY = 4.685061
"""The tuning constant of an M-estimate with 95% of the efficiency of least squares under normal errors."""

_NORMAL_QUARTILE = 0.6745


def root_weights(u: Floats) -> Floats:
    """1 − u², or zero beyond ±1. The weight is its square, ψ is u times the weight, and ρ is 1 less its cube."""
    roots = np.minimum(np.abs(u), 1)
    roots *= roots
    return np.asarray(np.subtract(1, roots, out=roots))


def rho(roots: Floats) -> Floats:
    """From the `root_weights`. It rises from 0 to 1."""
    return 1 - roots * roots * roots


def psi_slope(roots: Floats) -> Floats:
    """ψ′, from the `root_weights`."""
    return roots * (5 * roots - 4)


def rho_target(n: int, k: int) -> float:
    """The scale makes the sum of ρ equal to this."""
    return (n - k) / 2


def scale_step(squares: Floats, cubes: Floats, n: int, k: int) -> Floats:
    """Newton's step for the log of the scale, from the sums of powers of the `root_weights`."""
    excess = n - cubes - rho_target(n, k)
    return np.asarray(excess / np.maximum(6 * (squares - cubes), 1e-300 + 2 * np.abs(excess)))  # at most a half


def scales(residuals: Floats, k: int, least: float, steps: int, start: Floats | None = None) -> Floats:
    """The scale of each row of `residuals`, after some of Newton's steps, and never below `least`."""
    n = residuals.shape[1]
    if start is None:
        middle = min(n - 1, (n + k - 1) // 2)
        start = np.partition(np.abs(residuals), middle, axis=1)[:, middle] / _NORMAL_QUARTILE
    found = np.maximum(start, least)
    for _ in range(steps):
        roots = root_weights(residuals / (BREAKDOWN * found[:, None]))
        squares = roots * roots
        step = scale_step(squares.sum(axis=1), np.einsum("ij,ij->i", squares, roots), n, k)
        found = np.maximum(found * np.exp(step), least)
    return found
