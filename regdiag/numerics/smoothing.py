"""A trend line for a scatter plot."""

import numpy as np

from regdiag.numerics.arrays import Floats, ratio

_POINTS = 60
_HALF_SPAN = 0.3


def local_trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Local linear regression with tricube weights on the nearest rows, at evenly spaced values of x.

    A line through many rows overshoots where the data bend or thin out. So the window shrinks towards either end
    rather than reaching inwards, and the trend stays among the values of its neighbours.
    """
    known = np.isfinite(x) & np.isfinite(y)
    order = np.argsort(x[known], kind="stable")
    x, y = x[known][order], y[known][order]
    n = len(x)
    if n < 10 or len(np.unique(x)) < 4:
        return np.empty(0), np.empty(0)
    margin = max(2, n // 100)  # the outermost rows would each pull the line to themselves
    grid = np.linspace(x[margin], x[-1 - margin], _POINTS)
    below, through = np.searchsorted(x, grid, "left"), np.searchsorted(x, grid, "right")
    shares = (below + through) / (2 * n)
    spans = np.minimum(shares, _HALF_SPAN) + np.minimum(1 - shares, _HALF_SPAN)
    offsets = (x - grid[:, None]) / np.ptp(x)
    farthest = np.maximum(7, (spans * n).astype(int))[:, None]
    reach = np.take_along_axis(np.sort(np.abs(offsets), axis=1), farthest, axis=1) * 1.0001 + 1e-12
    weights = np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1)
    centred = offsets - centres[:, None]
    slopes = ratio((weights * centred) @ y, (weights * centred**2).sum(axis=1) + 1e-6 * reach[:, 0] ** 2)
    near = max(4, n // 8)
    neighbours = [y[max(0, first - near) : last + near] for first, last in zip(below, through, strict=True)]
    return grid, np.clip(weights @ y - slopes * centres, [*map(np.min, neighbours)], [*map(np.max, neighbours)])
