"""Score tests of what a tobit's estimates rest on: errors that are normal, with one variance.

Each score is a Hermite polynomial of the error, averaged over what censoring hides (Chesher and Irish 1987). Their
variance is the one that the model expects, since that of the scores themselves rejects far too many right models.
"""

from collections.abc import Callable

import numpy as np
import scipy  # its parts load when they are first used
from numpy.polynomial.hermite_e import hermevander

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import score_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, total
from regdiag.errors import Undefined
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.estimation.glm.normal import density, inverse_mills
from regdiag.numerics.arrays import Floats, cross, side_by_side

_FAR = 30.0  # in σ
_MOST_COLUMNS = 100


def censored_variance(model: FittedModel) -> Plan[TestResult]:
    """Against a log variance that is linear in the regressors, or in the `skedastic` terms."""
    layout = model.design.variance_layout
    if not 1 < layout.width <= _MOST_COLUMNS:
        raise Undefined(f"it needs from 1 to {_MOST_COLUMNS} columns for the variance to depend on")
    spread = yield from extent(layout.matrix)
    varies = spread.high > spread.low
    centre, scale = spread.mean[varies], (spread.high - spread.low)[varies]
    if not varies.any():
        raise Undefined("no column varies")

    def multipliers(block: Block) -> list[Floats]:
        return [side_by_side(np.ones(len(block)), (layout.matrix(block)[:, varies] - centre) / scale)]

    return (yield from _test(model, multipliers))


def censored_normality(model: FittedModel) -> Plan[TestResult]:
    """Against skewness and kurtosis (Bera, Jarque and Lee 1984). Without censoring it is Jarque and Bera's."""
    return (yield from _test(model, lambda block: [np.ones((len(block), 1))] * 3))


def _test(model: FittedModel, multipliers: Callable[[Block], list[Floats]]) -> Plan[TestResult]:
    """They go with the polynomials from the second on. The first of them all is σ's own, and is not tested."""
    fit = model.fit
    assert isinstance(fit, GlmFit), "the catalogue asks for a censored response"
    if model.covariance.allows_dependence or (fit.prior_weighting and model.covariance.is_robust):
        raise Undefined("it takes the rows to be independent, and any weights to count them")
    likelihood, family = fit.likelihood, fit.link

    def sums(block: Block) -> Floats:
        columns = [fit.basis.coordinates(block) / family.unit, *multipliers(block)]
        y, eta = likelihood.response(block), fit.linear_predictor(block)
        low, high, z = (np.clip((value - eta) / family.unit, -_FAR, _FAR) for value in (*family.bounds, y))
        scores, information = _scores(z, family.sides(y), len(columns)), _information(low, high, len(columns))
        weighted = [matrix * likelihood.weighted(np.ones(len(block)), block)[:, None] for matrix in columns]
        return np.block(
            [
                [
                    *(cross(left * information[j][k][:, None], right) for k, right in enumerate(columns)),
                    cross(left, scores[:, [j]]),
                ]
                for j, left in enumerate(weighted)
            ]
        )

    found, fitted = (yield from total(sums)), fit.basis.rank + 1
    explained = found[fitted:, :fitted] @ np.linalg.solve(found[:fitted, :fitted], found[:fitted, fitted:])
    left = found[fitted:, fitted:] - explained
    return score_test(left[:, -1], left[:, :-1], 1.0)


def _scores(z: Floats, sides: Floats, orders: int) -> Floats:
    """The polynomials of orders 1 and up. For a censored row, their means beyond its limit."""
    polynomials = hermevander(z, orders)
    beyond = polynomials[:, :-1] * (sides * inverse_mills(-sides * z))[:, None]
    return np.where(sides[:, None] == 0, polynomials[:, 1:], beyond)


def _information(low: Floats, high: Floats, orders: int) -> list[list[Floats]]:
    """The expected products of those scores, by parts between the limits."""
    (at_low, low_density), (at_high, high_density) = ((hermevander(z, orders).T, density(z)) for z in (low, high))

    between = {(0, 0): scipy.special.ndtr(high) - scipy.special.ndtr(low)}
    for k in range(1, orders + 1):
        for j in range(k + 1):
            edges = at_low[j] * at_low[k - 1] * low_density - at_high[j] * at_high[k - 1] * high_density
            between[j, k] = between[k, j] = edges + j * between[j - 1, k - 1] if j else edges

    below, above = low_density * inverse_mills(low), high_density * inverse_mills(-high)
    return [
        [between[j + 1, k + 1] + at_low[j] * at_low[k] * below + at_high[j] * at_high[k] * above for k in range(orders)]
        for j in range(orders)
    ]
