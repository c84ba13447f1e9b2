"""Functions of a standard normal variable."""

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.numerics.arrays import Floats

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def density(z: Floats) -> Floats:
    return np.asarray(np.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI))


def inverse_mills(z: Floats) -> Floats:
    """φ(z)/Φ(z), also far in the tails."""
    return np.asarray(np.sqrt(2 / np.pi) / scipy.special.erfcx(-z / np.sqrt(2)))
