"""Ljung and Box's (1978) test that the residuals' first autocorrelations are all zero."""

import numpy as np

from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.independence.breusch_godfrey import with_serial_details
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.engine.windows import windows
from regdiag.errors import Undefined
from regdiag.formatting import count
from regdiag.numerics.arrays import Floats


def ljung_box(model: FittedModel) -> Plan[TestResult]:
    """Matches Box.test in R."""
    n, lags = model.fit.n, model.lags
    if lags >= n:
        raise Undefined(f"there are too few rows for {count(lags, 'lag')}")
    correlations = yield from autocorrelations(model, lags)
    statistic = n * (n + 2) * (correlations**2 / (n - np.arange(1, lags + 1))).sum()
    return (yield from with_serial_details(TestResult.chi_squared(float(statistic), lags, lags=lags), model, lags))


def autocorrelations(model: FittedModel, lags: int) -> Plan[Floats]:
    residuals, moments = unit_residuals(model.fit), (yield from model.residual_moments())
    if moments.deviation < 1e-9:
        raise Undefined("all the residuals are equal")

    def products(values: Floats) -> Floats:
        return np.correlate(values[:-1], values[lags:])[::-1]

    sums = yield from windows(lambda block: residuals(block) - moments.mean, lags, products, zeros_before=True)
    return sums / moments.squares
