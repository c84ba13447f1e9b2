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
_WITH_NOTHING = (
    _Approximation((0.6344, 1.2378, 0.032496), -1.04, (0.4797, 0.93557, -0.06999, 0.033066), np.inf),
    _Approximation((1.9129, 1.3857, 0.035322), -1.53, (1.5578, 0.8558, -0.2083, -0.033549), 1.51),
    _Approximation((2.7648, 1.4502, 0.034186), -2.68, (2.2268, 0.68093, -0.32362, -0.054448), 0.86),
    _Approximation((3.4336, 1.4835, 0.0319), -3.09, (2.7654, 0.64502, -0.30811, -0.044946), 0.88),
    _Approximation((4.0999, 1.5533, 0.0359), -3.07, (3.2684, 0.68051, -0.26778, -0.034972), 1.05),
    _Approximation((4.5388, 1.5344, 0.029807), -3.77, (3.7268, 0.7167, -0.23648, -0.028288), 1.24),
)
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
_WITH_SQUARE = (
    _Approximation((4.0003, 1.658, 0.048288), -3.21, (3.0778, 0.49529, -0.41477, -0.059359), 0.54),
    _Approximation((4.3534, 1.6016, 0.037947), -3.51, (3.4713, 0.5967, -0.32507, -0.042286), 0.79),
    _Approximation((4.7343, 1.5768, 0.032396), -3.81, (3.8637, 0.67852, -0.26286, -0.031381), 1.08),
    _Approximation((5.214, 1.6077, 0.033449), -3.83, (4.2736, 0.76199, -0.21534, -0.024026), 1.43),
    _Approximation((5.6481, 1.6274, 0.033455), -4.12, (4.6679, 0.82618, -0.1822, -0.019147), 3.49),
    _Approximation((5.9296, 1.5929, 0.028223), -4.63, (5.0009, 0.83735, -0.16994, -0.016928), 1.92),
)
_TABLES = ((_WITH_NOTHING, -1.5), (_WITH_CONSTANT, 0.75), (_WITH_TREND, 3.0), (_WITH_SQUARE, 5.25))


def dickey_fuller_p(statistic: float, series: int, deterministic: int) -> float:
    """The lower tail, for the residuals of a regression among this many series; 1 for a series on its own.

    `deterministic` counts the constant, the trend and its square.

    Beyond the tables' six series the distribution keeps its shape and moves left as √(2·series + a), where a is
    chosen to give MacKinnon's (2010) critical values for 7 to 12. He has none without a constant, where a follows
    the others.
    """
    table, a = _TABLES[deterministic]
    tabled = min(series, len(table))
    statistic += np.sqrt(2 * series + a) - np.sqrt(2 * tabled + a)
    left, switch, right, highest = table[tabled - 1]
    if statistic > highest:
        return 1.0
    if statistic < -left[1] / (2 * left[2]):  # where the parabola turns back
        return 0.0
    return normal_p(-float(np.polyval((left if statistic <= switch else right)[::-1], statistic)))
