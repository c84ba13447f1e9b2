"""Dickey and Fuller's (1979) augmented test that a series has a unit root."""

from dataclasses import asdict
from operator import methodcaller

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.stationarity.dickey_fuller import UnitRoot, dickey_fuller, thinning
from regdiag.diagnostics.stationarity.series import has_trend, regressor_series
from regdiag.engine.plans import Plan, all_of, attempt, together
from regdiag.formatting import listing
from regdiag.language.syntax import Node
from regdiag.numerics.mackinnon import dickey_fuller_p
from regdiag.report import Column, Table

_MOST_REGRESSORS = 50


def adf(model: FittedModel) -> Plan[TestResult]:
    """Of the response, with the regressors' beside it. Matches adfuller(autolag="BIC") in statsmodels."""
    n, trend = model.fit.n, has_trend(model.design)

    def test(series: Node) -> Plan[UnitRoot]:
        statistic, lags = yield from dickey_fuller(methodcaller("values", series), n, 1 + trend, series.text)
        return UnitRoot(series.text, statistic, dickey_fuller_p(statistic, 1, 1 + trend), lags)

    series = yield from regressor_series(model)
    response, others = yield from together(
        test(model.design.spec.equation.response),
        all_of([attempt(test(regressor)) for regressor in series[:_MOST_REGRESSORS]]),
    )
    found = [response, *(root for root in others if isinstance(root, UnitRoot))]
    untested = [str(reason) for reason in others if not isinstance(reason, UnitRoot)]
    if len(series) > _MOST_REGRESSORS:
        untested.append(f"those after the first {_MOST_REGRESSORS} are too many")
    details = {"series": [asdict(root) for root in found], "trend": trend, **thinning(n)}
    return TestResult(
        response.statistic,
        "Dickey-Fuller",
        (),
        response.p_value,
        details,
        table=_table(found, untested, has_trend=trend),
    )


def _table(found: list[UnitRoot], untested: list[str], *, has_trend: bool) -> Table:
    notes = [f"A small p says that the series returns to its {'trend' if has_trend else 'mean'}."]
    if untested:
        notes.append(f"Some regressors are not tested: {listing(untested)}.")
    columns = [Column("series", "text"), Column("t", "statistic"), Column("p", "p"), Column("lags", "integer")]
    rows = [(root.name, root.statistic, root.p_value, root.lags) for root in found]
    return Table("Unit roots", columns, rows, notes)
