"""Cubic spline bases without their constant, the same as R's bs and ns. `knots` includes both boundaries."""

from functools import lru_cache
from typing import Any

import numpy as np

from regdiag.numerics.arrays import Floats


def b_splines(x: Floats, knots: Floats) -> Floats:
    """Beyond the boundaries the outer cubics carry on."""
    return np.asarray(_spline(knots, np.eye(len(knots) + 2)[:, 1:])(x))


def natural_splines(x: Floats, knots: Floats) -> Floats:
    """The combinations of B-splines that have no curvature at the boundaries, and run straight beyond them."""
    spline, inside = _natural_spline(tuple(knots)), np.clip(x, knots[0], knots[-1])
    basis = np.asarray(spline(inside))
    if len(beyond := np.flatnonzero(x != inside)):
        basis[beyond] += spline(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return basis


@lru_cache(64)  # every block of every pass asks again
def _natural_spline(knots: tuple[float, ...]) -> Any:
    but_first = np.eye(len(knots) + 2)[:, 1:]
    curvatures = _spline(np.array(knots), but_first)([knots[0], knots[-1]], nu=2)
    return _spline(np.array(knots), but_first @ np.linalg.qr(curvatures.T, mode="complete")[0][:, 2:])


def _spline(knots: Floats, coefficients: Floats) -> Any:
    from scipy.interpolate import BSpline  # slow to load

    return BSpline(np.pad(knots, 3, mode="edge"), coefficients, 3)
