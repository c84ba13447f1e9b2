"""The regularised incomplete beta function, from which the t, F and χ² tails follow.

scipy.special has it too, but takes a fifth of a small job to load.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from regdiag.numerics.arrays import Floats

_SETTLED = 1e-15


def incomplete_beta(a: float, b: float, odds: float) -> float:
    """I_x(a, b) at x = 1 / (1 + odds). Given so, both x and 1 − x keep their digits."""
    if not (kernel := beta_kernel(a, b, odds)):
        return float(a * odds < b)
    x, y = 1 / (1 + odds), odds / (1 + odds)
    if (a + 1) * odds >= b + 1:
        return kernel / _continued_fraction(a, b, x, y)
    return 1 - kernel / _continued_fraction(b, a, y, x)


def incomplete_betas(a: Floats, b: float, odds: Floats) -> Floats:
    """`incomplete_beta` of each pair, to the last bit."""
    kernels = np.array([beta_kernel(shape, b, each) for shape, each in zip(a.tolist(), odds.tolist(), strict=True)])
    with np.errstate(all="ignore"):
        x, y, is_direct = 1 / (1 + odds), odds / (1 + odds), (a + 1) * odds >= b + 1
        factors = _lentz_factors(*(np.where(is_direct, *pair) for pair in ((a, b), (b, a), (x, y), (y, x))))
        fractions, is_open = next(factors), kernels > 0
        while is_open.any():
            fractions = fractions * np.where(is_open, change := next(factors), 1)
            is_open &= np.abs(change - 1) > _SETTLED
        return np.where(kernels > 0, np.where(is_direct, kernels / fractions, 1 - kernels / fractions), a * odds < b)


def beta_kernel(a: float, b: float, odds: float) -> float:
    """xᵃ(1 − x)ᵇ / B(a, b), in Loader's (2000) saddle-point form, whose terms stay small however large a or b is."""
    if not 0 < odds < math.inf:
        return 0.0
    x, y = 1 / (1 + odds), odds / (1 + odds)
    gap = b * x - a * y

    def log_power(shape: float, share: float, excess: float) -> float:
        is_near = excess > -shape / 2
        return shape * (math.log1p(excess / shape) if is_near else math.log(share) + math.log((a + b) / shape))

    correction = _stirling_error(a + b) - _stirling_error(a) - _stirling_error(b)
    return math.exp(log_power(a, x, gap) + log_power(b, y, -gap) + correction) * math.sqrt(a * b / (a + b) / math.tau)


def _stirling_error(z: float) -> float:
    """log Γ(z) less Stirling's approximation."""
    if z < 12:
        return math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(math.tau) / 2
    w = 1 / (z * z)
    return (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w * (1 / 1188 - w * 691 / 360360))))) / z


def _continued_fraction(a: float, b: float, x: float, y: float) -> float:
    factors = _lentz_factors(a, b, x, y)
    value: float = next(factors)
    for change in factors:
        value *= change
        if not abs(change - 1.0) > _SETTLED:
            break
    return value


def _lentz_factors(a: Any, b: Any, x: Any, y: Any) -> Iterator[Any]:
    """Their product tends to DiDonato and Morris's (1992) continued fraction. Of floats, or of arrays."""
    lead = a * y - b * x + 1
    yield (upper := a * lead / (a + 1))
    lower, m = 0.0, 0.0  # floats throughout, on which Python is twice as quick
    while True:
        m += 1.0
        below = a + 2.0 * m - 1.0
        step = m * (b - m) * x / below
        numerator = step * x * (below - m) * (below - m + b) / below
        denominator = m + step + (a + m) * (lead + m * (1.0 + y)) / (below + 2.0)
        upper, lower = denominator + numerator / upper, 1.0 / (denominator + numerator * lower)
        yield upper * lower
