"""Engle's (1982) test that large errors do not follow large errors."""

import numpy as np

from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.variance.variance_regression import VarianceRegression, checked, spanned
from regdiag.engine.plans import Plan
from regdiag.engine.windows import factor_windows, lagged
from regdiag.errors import Undefined
from regdiag.formatting import count
from regdiag.numerics.arrays import Floats, side_by_side


def arch(model: FittedModel) -> Plan[TestResult]:
    """Matches het_arch in statsmodels."""
    fit, lags, residuals = model.fit, model.lags, unit_residuals(model.fit)
    if fit.n - lags <= lags + 1:
        raise Undefined(f"there are too few rows for {count(lags, 'lag')}")

    def arrange(squares: Floats) -> Floats:
        return side_by_side(np.ones(len(squares) - lags), lagged(squares, lags), squares[lags:])

    factored = yield from factor_windows(lambda block: residuals(block) ** 2 - 1, lags, arrange)
    span = spanned(factored, 4 * fit.rounding / np.sqrt(fit.rss))
    return checked(VarianceRegression(residuals, span, fit.n - lags), fit).n_r_squared().with_details(lags=lags)
