"""The test of Breusch (1978) and Godfrey (1978) that the errors do not depend on their own past."""

import numpy as np

from regdiag.diagnostics.added_columns import score_test
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan, attempt
from regdiag.engine.windows import factor_windows, lagged, windows
from regdiag.errors import Undefined
from regdiag.estimation.basis import Values
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, side_by_side, times
from regdiag.numerics.rank import Span, span_of
from regdiag.phrasing import count


def breusch_godfrey(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::bgtest in R."""
    span = yield from _on_lags(model, model.lags)
    explained = float(span.effects[:, 0] @ span.effects[:, 0])  # of n, since the residuals have a mean square of 1
    details = yield from serial_details(model, model.lags)
    return TestResult.chi_squared(explained, span.rank - model.fit.basis.rank, lags=model.lags, **details)


def serial_details(model: FittedModel, lags: int) -> Plan[dict[str, float | None]]:
    """The first autocorrelation, and the p of a form of the test that holds under unequal variance."""
    fit = model.fit
    span = yield from _on_lags(model, lags)
    robust = yield from attempt(model.shared(("robust lags", lags), lambda: _robust_form(fit, span, lags)))
    return {
        "autocorrelation": float(span.coordinates[:, fit.basis.rank] @ span.effects[:, 0] / fit.n),
        "robust_p_value": None if isinstance(robust, Undefined) else robust.p_value,
    }


def _series(fit: RegressionFit) -> Values:
    residuals = unit_residuals(fit)
    return lambda block: side_by_side(fit.q(block), residuals(block))


def _arranged(rows: Floats, lags: int) -> Floats:
    return side_by_side(rows[lags:, :-1], lagged(rows[:, -1], lags), rows[lags:, -1])


def _on_lags(model: FittedModel, lags: int) -> Plan[Span]:
    fit = model.fit

    def regress() -> Plan[Span]:
        if lags >= fit.df_residual:
            raise Undefined(f"there are too few rows for {count(lags, 'lag')}")
        factored = yield from factor_windows(_series(fit), lags, lambda rows: _arranged(rows, lags), zeros_before=True)
        noise = fit.rounding * np.sqrt(fit.n / fit.rss)
        span = span_of(factored, np.append(np.zeros(fit.basis.rank), np.full(lags, noise)))
        if span.rank == fit.basis.rank:
            raise Undefined("the regressors already explain the lagged residuals exactly")
        return span

    return model.shared(("lags", lags), regress)


def _robust_form(fit: RegressionFit, span: Span, lags: int) -> Plan[TestResult]:
    freeing = span.whitener[:, fit.basis.rank :]

    def meat(rows: Floats) -> Floats:
        columns = _arranged(rows, lags)
        scores = times(columns[:, :-1], freeing) * columns[:, -1:]
        return scores.T @ scores

    products = yield from windows(_series(fit), lags, meat, zeros_before=True)
    return score_test(span.effects[fit.basis.rank :, 0], products, 1.0)
