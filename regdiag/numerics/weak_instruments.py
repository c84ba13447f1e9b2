"""What an effective F (Montiel Olea and Pflueger 2013) implies for two-stage least squares."""

from typing import NamedTuple

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.numerics.arrays import Floats

RULE_OF_THUMB = 10.0  # Staiger and Stock's (1997)
LEAST_COVERAGE = 0.92
_MOST_BIAS = 0.1  # as a share of the bias of least squares


class Weakness(NamedTuple):
    limit: float
    """The effective F that shows, at 5%, that the bias is under a tenth of that of least squares. At least 10."""
    coverage: float
    """Of the usual 95% interval."""
    is_weak: bool


def effective_f(coefficients: Floats, covariance: Floats) -> tuple[float, float]:
    """With the effective number of instruments. The first stage's coefficients are those of orthonormal instruments."""
    trace, x = np.trace(covariance), 1 / _MOST_BIAS
    shares = np.linalg.eigvalsh(covariance / trace)
    count = (1 + 2 * x) / (shares @ shares + 2 * x * shares[-1])
    return float(coefficients @ coefficients / trace), float(count)


def weakness(f: float, instruments: float, endogeneity: float = 1.0) -> Weakness:
    """`instruments` is their effective number, and `endogeneity` the correlation of the two stages' errors."""
    # Nagar's bias is (K − 2)/μ² times that of least squares.
    critical = scipy.special.chndtrix(0.95, instruments, max(instruments - 2, 0) / _MOST_BIAS) / instruments
    limit = max(RULE_OF_THUMB, float(critical))
    covered = coverage(instruments * max(f - 1, 0), instruments, endogeneity)
    return Weakness(limit, covered, f < limit or covered < LEAST_COVERAGE)


def coverage(concentration: float, instruments: float, endogeneity: float) -> float:
    """From Staiger and Stock's limit of the t statistic, over a grid of the quantiles of its three random parts."""
    normal = scipy.special.ndtri((np.arange(160) + 0.5) / 160)
    along, own = normal[:, None, None], normal[:, None]
    across = scipy.special.chdtri(max(instruments - 1, 1e-3), (np.arange(12) + 0.5) / 12)
    signal, rho = np.sqrt(concentration) + along, min(abs(endogeneity), 1.0)
    explained = signal**2 + across
    error = (rho * (signal * along + across) + np.sqrt((1 - rho**2) * explained) * own) / explained
    return float(np.mean(error**2 * explained <= 1.959964**2 * (1 - 2 * rho * error + error**2)))
