"""MacKinnon's (1994) p-values for Dickey-Fuller and Engle-Granger statistics."""

from typing import NamedTuple

import numpy as np

from regdiag.numerics.distributions import normal_p


class _Approximation(NamedTuple):
    """Φ⁻¹(p) as a polynomial in the statistic, lowest power first."""

    left: tuple[float, float, float]
    switch: float
    right: tuple[float, float, float, float]
    highest: float


# Tables 3 and 4, for 1 to 6 series.
_WITH_CONSTANT = (
    _Approximation((2.1659, 1.4412, 0.038269), -1.61, (1.7339, 0.93202, -0.12745, -0.010368), 2.74),
    _Approximation((2.92, 1.5012, 0.039796), -2.62, (2.1945, 0.64695, -0.29198, -0.042377), 0.92),
    _Approximation((3.4699, 1.4856, 0.03164), -3.13, (2.5893, 0.45168, -0.36529, -0.050074), 0.55),
    _Approximation((3.9673, 1.4777, 0.026315), -3.47, (3.0387, 0.45452, -0.33666, -0.041921), 0.61),
    _Approximation((4.5509, 1.5338, 0.029545), -3.78, (3.5049, 0.52098, -0.29158, -0.033468), 0.79),
    _Approximation((5.1399, 1.6036, 0.034445), -3.93, (3.9489, 0.58933, -0.25359, -0.02721), 1.0),
)
_WITH_TREND = (
    _Approximation((3.2512, 1.6047, 0.049588), -2.89, (2.5261, 0.61654, -0.37956, -0.060285), 0.7),
    _Approximation((3.6646, 1.5419, 0.036448), -3.19, (2.85, 0.5272, -0.36622, -0.051695), 0.63),
    _Approximation((4.0983, 1.5173, 0.029898), -3.5, (3.221, 0.5255, -0.32685, -0.041501), 0.71),
    _Approximation((4.5844, 1.5338, 0.028796), -3.65, (3.652, 0.59758, -0.27483, -0.032081), 0.93),
    _Approximation((5.0722, 1.5634, 0.029472), -3.8, (4.0712, 0.66428, -0.23464, -0.02546), 1.19),
    _Approximation((5.53, 1.5914, 0.030392), -4.36, (4.4735, 0.71757, -0.20681, -0.021196), 1.42),
)


def dickey_fuller_p(statistic: float, series: int, *, has_trend: bool) -> float:
    """The lower tail, for the residuals of a regression among this many series; 1 for a series on its own.

    Beyond the tables' six series the distribution keeps its shape and moves left as √(2·series + a), where a is
    chosen to give MacKinnon's (2010) critical values for 7 to 12.
    """
    table = _WITH_TREND if has_trend else _WITH_CONSTANT
    tabled, a = min(series, len(table)), 3.0 if has_trend else 0.75
    statistic += np.sqrt(2 * series + a) - np.sqrt(2 * tabled + a)
    left, switch, right, highest = table[tabled - 1]
    if statistic > highest:
        return 1.0
    if statistic < -left[1] / (2 * left[2]):  # where the parabola turns back
        return 0.0
    return normal_p(-float(np.polyval((left if statistic <= switch else right)[::-1], statistic)))
