"""(exp(rt) − 1)/r, which is the Box-Cox transform of exp(t), and its derivative. Both are smooth through r = 0."""

import math

import numpy as np
from scipy import special

from regdiag.numerics.arrays import Floats

_SERIES = [(j + 1) / math.factorial(j + 2) for j in reversed(range(12))]
_SERIES_REACH = 0.1


def growth(t: Floats | float, rate: float) -> Floats:
    return np.asarray(t * special.exprel(rate * t))


def growth_slope(t: Floats | float, rate: float) -> Floats:
    """The derivative in the rate."""
    z = np.asarray(rate * t)
    with np.errstate(all="ignore"):
        closed_form = (np.exp(z) - special.exprel(z)) / z
        return np.asarray(t * t * np.where(np.abs(z) < _SERIES_REACH, np.polyval(_SERIES, z), closed_form))
