"""Zheng's (1996) kernel test: do rows that lie close together have residuals of the same sign?"""

import numpy as np

from regdiag.design.sample import rows_at
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats, ratio, side_by_side
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.rank import span_of

_MOST_ROWS = 3_000
_DRAWS = 999
_ROWS_AT_ONCE = 256


def zheng(model: FittedModel) -> Plan[TestResult]:
    """The pairs grow as n², so a large sample is tested on a seeded part of it, fitted on its own."""
    fit, random = model.fit, np.random.default_rng(model.seed)
    n = min(fit.n, _MOST_ROWS)
    rows = yield from rows_at(np.sort(random.choice(fit.n, n, replace=False, shuffle=False)))
    x = fit.solution.basis.columns(rows)[:, fit.solution.basis.kept]
    x = x[:, np.ptp(x, axis=0) > 0]
    if not x.size:
        raise Undefined("no regressor varies")
    bandwidth = n ** (-1 / (4 + x.shape[1]))
    q = fit.q(rows) @ span_of(fit.q(rows), np.full(fit.basis.rank, fit.span_noise)).whitener
    residuals = unit_residuals(fit)(rows)
    residuals = residuals - q @ (residuals @ q)
    draws = residuals[:, None] * random.choice([-1.0, 1.0], (n, _DRAWS))
    draws -= q @ (q.T @ draws)
    observed, *drawn = _statistics((x - x.mean(axis=0)) / x.std(axis=0) / bandwidth, side_by_side(residuals, draws))
    if np.isnan(observed):
        raise Undefined("no two rows lie close enough together")
    p_value = (1 + np.count_nonzero(np.array(drawn) >= observed - 1e-9)) / (1 + _DRAWS)
    details = {"asymptotic_p_value": normal_p(observed), "bandwidth": bandwidth, "draws": _DRAWS, "rows": n}
    if n < fit.n:
        details["thinned"] = f"a seeded sample of {n:,} rows"
    return TestResult(float(observed), "bootstrap", (), float(p_value), details)


def _statistics(points: Floats, residuals: Floats) -> Floats:
    """One for each column of residuals."""
    halves, squares = np.einsum("ij,ij->i", points, points) / 2, residuals**2
    sums, variances = np.zeros((2, residuals.shape[1]))
    for start in range(0, len(points), _ROWS_AT_ONCE):
        stop = start + _ROWS_AT_ONCE
        # Each pair once: these rows with those before them.
        kernel = np.tril(
            np.exp(points[start:stop] @ points[:stop].T - halves[start:stop, None] - halves[:stop]), start - 1
        )
        sums += np.einsum("ij,ij->j", residuals[start:stop], kernel @ residuals[:stop])
        variances += np.einsum("ij,ij->j", squares[start:stop], kernel**2 @ squares[:stop])
    return ratio(sums, np.sqrt(variances))
