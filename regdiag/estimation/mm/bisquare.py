"""Tukey's bisquare, and the scale that it defines. `u` is a residual over the scale times the tuning constant."""

import numpy as np

from regdiag.numerics.arrays import Floats

BREAKDOWN = 1.54764
"""The tuning constant of an S-estimate that up to half of the rows cannot move."""
EFFICIENCY = 4.685061
"""The tuning constant of an M-estimate with 95% of the efficiency of least squares under normal errors."""

_NORMAL_QUARTILE = 0.6745


def room(u: Floats) -> Floats:
    """1 − u², or zero beyond ±1. The weight is its square, ψ is u times the weight, and ρ is 1 less its cube."""
    left = np.minimum(np.abs(u), 1)
    left *= left
    return np.asarray(np.subtract(1, left, out=left))


def rho(left: Floats) -> Floats:
    """From the `room`. It rises from 0 to 1."""
    return 1 - left * left * left


def psi_slope(left: Floats) -> Floats:
    """ψ′, from the `room`."""
    return left * (5 * left - 4)


def rho_target(n: int, k: int) -> float:
    """The scale makes the sum of ρ equal to this."""
    return (n - k) / 2


def scale_step(left_squares: Floats, left_cubes: Floats, n: int, k: int) -> Floats:
    """Newton's step for the log of the scale, from the sums of powers of the `room`."""
    excess = n - left_cubes - rho_target(n, k)
    return np.asarray(np.clip(excess / np.maximum(6 * (left_squares - left_cubes), 1e-300 + np.abs(excess)), -0.5, 0.5))


def scales(residuals: Floats, k: int, least: float, steps: int, start: Floats | None = None) -> Floats:
    """The scale of each row of `residuals`, after some of Newton's steps, and never below `least`."""
    n = residuals.shape[1]
    if start is None:
        middle = min(n - 1, (n + k - 1) // 2)
        start = np.partition(np.abs(residuals), middle, axis=1)[:, middle] / _NORMAL_QUARTILE
    found = np.maximum(start, least)
    for _ in range(steps):
        left = room(residuals / (BREAKDOWN * found[:, None]))
        squares = left * left
        step = scale_step(squares.sum(axis=1), np.einsum("ij,ij->i", squares, left), n, k)
        found = np.maximum(found * np.exp(step), least)
    return found
