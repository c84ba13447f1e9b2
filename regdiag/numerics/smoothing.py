"""A trend line for a scatter plot."""

import numpy as np

from regdiag.numerics.arrays import Floats, ratio

_POINTS = 60
_SPAN = 0.6


def local_trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Local linear regression with tricube weights on the nearest rows, at evenly spaced values of x."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < 10 or len(np.unique(x)) < 4:
        return np.empty(0), np.empty(0)
    # The outermost rows would each pull the line to themselves.
    low, high = np.sort(x)[[margin := max(2, len(x) // 100), -1 - margin]]
    grid = np.linspace(low, high, _POINTS)
    offsets = (x - grid[:, None]) / np.ptp(x)
    reach = np.quantile(np.abs(offsets), _SPAN, axis=1, keepdims=True) * 1.0001 + 1e-12
    weights = np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1)
    centred = offsets - centres[:, None]
    slopes = ratio((weights * centred) @ y, (weights * centred**2).sum(axis=1) + 1e-6 * reach[:, 0] ** 2)
    return grid, weights @ y - slopes * centres
