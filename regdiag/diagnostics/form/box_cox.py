"""Box and Cox's (1964) likelihood ratio: would a power of the response fit better than the response itself?"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, total
from regdiag.errors import Undefined
from regdiag.estimation.absorb.demeaning import demean
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, lengths
from regdiag.numerics.distributions import chi_squared_p, t_critical

_WIDEST = 5.0
_NODES = 17
_ROUNDS = 10


def box_cox(model: FittedModel) -> Plan[TestResult]:
    """Matches MASS::boxcox in R. λ is sought from −5 to 5."""
    fit = model.fit
    if not model.can_centre or fit.model.equation.terms.offsets:
        raise Undefined("it needs a linear model with a constant, and no offset or restriction")
    response = yield from extent(fit.model.response)
    if response.low[0] <= 0:
        raise Undefined("the response is not always positive")
    logs = yield from extent(lambda block: np.log(fit.model.response(block)))
    profile = _profile(fit, float(np.exp(logs.mean[0])))
    allowance = np.exp(t_critical(model.level, np.inf) ** 2 / fit.n)
    widest = min(_WIDEST, 150 / float(logs.high[0] - logs.low[0]))
    curve = yield from _close_in(profile, widest, allowance)

    grid = np.linspace(curve.domain[0], curve.domain[1], 20_001)
    heights = curve(grid)
    best, inside = grid[heights.argmin()], grid[heights <= max(heights.min(), heights.min() * allowance)]
    least, as_is, logged = yield from profile(np.array([best, 1.0, 0.0]))
    if min(least, logged) <= 0:
        raise Undefined(f"the power {best:.2f} of the response fits exactly")
    log_p = chi_squared_p(fit.n * np.log(logged / least), 1)
    details = {
        "lambda": best,
        "lambda_low": inside[0] if inside[0] > -widest else None,
        "lambda_high": inside[-1] if inside[-1] < widest else None,
        "log_p_value": log_p,
        "log_would_do": bool(log_p >= 1 - model.level),
    }
    return TestResult.chi_squared(max(0.0, float(fit.n * np.log(as_is / least))), 1, **details)


def _profile(fit: RegressionFit, geometric_mean: float) -> Callable[[Floats], Plan[Floats]]:
    """The RSS at several λ in one pass. Scaled by the geometric mean, the powers need no Jacobian."""

    def rss(powers: Floats) -> Plan[Floats]:
        safe = np.where(powers == 0, 1e-30, powers)

        def powered(block: Block) -> Floats:
            return np.asarray(np.expm1(np.outer(np.log(fit.model.response(block) / geometric_mean), safe)) / safe)

        responses = fit.weighted_columns((yield from demean(fit.within, powered)) if fit.within else powered)

        def sums(block: Block) -> Floats:
            transformed = responses(block)
            return np.vstack([lengths(transformed) ** 2, fit.q(block).T @ transformed])

        squares, *effects = yield from total(sums)
        left = squares - lengths(np.array(effects)) ** 2
        return np.where(left > 1e-13 * squares, left, 0)

    return rss


def _close_in(profile: Callable[[Floats], Plan[Floats]], widest: float, allowance: float) -> Plan[Chebyshev]:
    """Narrow the range round the confidence interval until a polynomial follows the RSS closely."""
    low, high = -widest, widest
    for _ in range(_ROUNDS):
        powers = low + (high - low) * (chebyshev.chebpts2(_NODES) + 1) / 2
        rss = yield from profile(powers)
        plausible = np.flatnonzero(rss <= rss.min() * allowance)
        narrower = powers[max(0, plausible[0] - 1)], powers[min(_NODES - 1, plausible[-1] + 1)]
        if rss.max() < 1.5 * rss.min() or narrower[1] - narrower[0] > 0.8 * (high - low):
            break
        low, high = narrower
    return Chebyshev.fit(powers, rss, _NODES - 1)
