"""Engle and Granger's (1987) test that the series are not cointegrated: the residuals have a unit root."""

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.stationarity.dickey_fuller import dickey_fuller, thinning
from regdiag.diagnostics.stationarity.series import regressor_series, trend_degree
from regdiag.engine.plans import Plan, together
from regdiag.errors import Undefined
from regdiag.numerics.mackinnon import dickey_fuller_p


def engle_granger(model: FittedModel) -> Plan[TestResult]:
    """Matches coint(autolag="BIC") in statsmodels."""
    fit = model.estimation.untransformed  # a transformation would hide a unit root
    degree = trend_degree(model.design, fit.aliased)
    if degree > 2 or (degree and not fit.is_centred):
        raise Undefined("its tables allow only for a constant, with a linear or quadratic trend")
    if fit.is_centred and fit.k <= 1 + degree:
        raise Undefined("the model has no other series, so adf already tests its residuals")
    regressors, (statistic, lags) = yield from together(
        regressor_series(model), dickey_fuller(fit.raw_residuals, fit.n, 0, "the residual")
    )
    series = 1 + len(regressors)
    p_value = dickey_fuller_p(statistic, series, fit.is_centred + degree)
    details = {"series_count": series, "lags": lags, "trend": degree > 0, **thinning(fit.n)}
    return TestResult(statistic, "Engle-Granger", (series,), p_value, details)
