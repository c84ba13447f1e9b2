"""The test of Breusch (1978) and Godfrey (1978) that the errors do not depend on their own past."""

from collections.abc import Callable

import numpy as np

from regdiag.diagnostics.added_columns import score_test
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan, attempt
from regdiag.engine.windows import factor_windows, windows
from regdiag.errors import Undefined
from regdiag.estimation.absorb.lagged import lags_within
from regdiag.estimation.basis import Values
from regdiag.formatting import count
from regdiag.numerics.arrays import Floats, side_by_side, times
from regdiag.numerics.rank import Span, span_of


def breusch_godfrey(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::bgtest in R."""
    span = yield from _on_lags(model, model.lags)
    explained = float(span.effects[:, 0] @ span.effects[:, 0])  # of n, since the residuals have a mean square of 1
    result = TestResult.chi_squared(explained, span.rank - model.fit.basis.rank, lags=model.lags)
    return (yield from with_serial_details(result, model, model.lags))


def with_serial_details(result: TestResult, model: FittedModel, lags: int) -> Plan[TestResult]:
    """With the first autocorrelation, and the p of a form of the test that holds under unequal variance."""
    fit = model.fit
    span = yield from _on_lags(model, lags)
    robust = yield from attempt(model.shared(("robust lags", lags), lambda: _robust_form(model, span, lags)))
    autocorrelation = float(span.coordinates[:, fit.basis.rank] @ span.effects[:, 0] / fit.n)
    return result.with_details(autocorrelation=autocorrelation).with_robust_form(robust)


def _windows(model: FittedModel, lags: int) -> Plan[tuple[Values, Callable[[Floats], Floats]]]:
    """A series, and what makes its rows into the regressors, the lags within any effects, and the residuals."""
    fit, rank = model.fit, model.fit.basis.rank
    carried, lags_of = yield from model.shared(
        ("lags within", lags), lambda: lags_within(fit.within, unit_residuals(fit), np.sqrt(fit.n), lags)
    )
    return (
        lambda block: side_by_side(fit.q(block), carried(block)),
        lambda rows: side_by_side(rows[lags:, :rank], lags_of(rows), rows[lags:, -1]),
    )


def _on_lags(model: FittedModel, lags: int) -> Plan[Span]:
    fit = model.fit

    def regress() -> Plan[Span]:
        if lags >= fit.df_residual:
            raise Undefined(f"there are too few rows for {count(lags, 'lag')}")
        series, arranged = yield from _windows(model, lags)
        factored = yield from factor_windows(series, lags, arranged, zeros_before=True)
        noise = fit.rounding * np.sqrt(fit.n / fit.rss)
        span = span_of(factored, np.append(np.zeros(fit.basis.rank), np.full(lags, noise)))
        if span.rank == fit.basis.rank:
            raise Undefined("the regressors already explain the lagged residuals exactly")
        return span

    return model.shared(("lags", lags), regress)


def _robust_form(model: FittedModel, span: Span, lags: int) -> Plan[TestResult]:
    fit = model.fit
    series, arranged = yield from _windows(model, lags)
    freeing = span.whitener[:, fit.basis.rank :]

    def meat(rows: Floats) -> Floats:
        columns = arranged(rows)
        scores = times(columns[:, :-1], freeing) * columns[:, -1:]
        return scores.T @ scores

    products = yield from windows(series, lags, meat, zeros_before=True)
    return score_test(span.effects[fit.basis.rank :, 0], products, 1.0)
