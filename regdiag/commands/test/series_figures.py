"""The plots of `test` for a single series in time order."""

import numpy as np

from regdiag.design.sample import Sample, rows_at
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.independence.ljung_box import autocorrelations
from regdiag.diagnostics.stability.breaks import Breaks, trimmed_breaks
from regdiag.diagnostics.stability.segments import TRIM, is_at_edge
from regdiag.diagnostics.stationarity.series import regressor_series
from regdiag.diagnostics.variance.volatility import moving_deviations
from regdiag.engine.plans import Plan, all_of, attempt
from regdiag.errors import Undefined
from regdiag.estimation.plots import Shown
from regdiag.figures import Figure, Layer, Line, Plot, Points, Rule, Stems
from regdiag.numerics.arrays import Floats, Ints, ratio
from regdiag.numerics.limit_distributions import sup_wald_critical

_MOST_REGRESSORS = 3


def series_figures(sample: Sample, model: FittedModel, shown: Shown, residuals: Floats) -> list[Figure]:
    """`residuals` are those of the rows shown."""
    plans = [_volatility(model, shown, residuals), _autocorrelations(model), _paths(model, shown)]
    plans.append(_evidence_for_a_break(model, shown))
    plots = sample.run(all_of([attempt(plan) for plan in plans]), "Plotting")
    return [plot for plot in plots if not isinstance(plot, Undefined)]


def _volatility(model: FittedModel, shown: Shown, residuals: Floats) -> Plan[Plot]:
    positions, deviations = yield from moving_deviations(model.fit)
    times, name, scale = shown.order()
    middles = (yield from _at(shown, positions)).order()[0]
    layers: list[Layer] = [
        Rule("y", 0),
        *shown.scatter(times, np.abs(residuals)),
        Line(middles, deviations, "moving s.d."),
    ]
    return Plot("Size of the residuals over time", name, "|standardised residual|", layers, scale, "variance")


def _autocorrelations(model: FittedModel) -> Plan[Plot]:
    n = model.fit.n
    lags, bound = max(1, min(n // 4, int(10 * np.log10(n)))), 1.96 / np.sqrt(n)
    correlations = yield from autocorrelations(model, lags)
    layers: list[Layer] = [Rule("y", bound, "5% limit"), Rule("y", -bound), Stems(np.arange(1, lags + 1), correlations)]
    return Plot("Autocorrelations", "lag", "correlation of residuals", layers, "integer", "independence")


def _paths(model: FittedModel, shown: Shown) -> Plan[Plot]:
    """A series that wanders seldom crosses its mean."""
    regressors = yield from regressor_series(model)
    times, name, scale = shown.order()
    layers: list[Layer] = [Rule("y", 0)]
    for series in [model.design.spec.equation.response, *regressors[:_MOST_REGRESSORS]]:
        values = shown.rows.values(series)[shown.is_random]
        layers.append(Line(times[shown.is_random], ratio(values - values.mean(), values.std()), series.text))
    return Plot("The series over time", name, "standard deviations from the mean", layers, scale, "stationarity")


def _evidence_for_a_break(model: FittedModel, shown: Shown) -> Plan[Plot]:
    breaks: Breaks = yield from trimmed_breaks((yield from model.with_dummies()))
    if not breaks.ranks.any():
        raise Undefined("no coefficient can change")
    ends = yield from _at(shown, breaks.rows_before - 1)
    (times, name, scale), peak = ends.order(), np.array([breaks.wald.argmax()])
    # The path is the classical statistic, which that limit does not hold for where another covariance is needed.
    limit = "5% limit for classical errors" if model.covariance.is_robust else "5% limit"
    layers: list[Layer] = [
        Rule("y", sup_wald_critical(0.05, int(breaks.ranks.max()), TRIM), limit),
        Line(times, breaks.wald),
    ]
    if not is_at_edge(model.fit, int(breaks.rows_before[peak[0]])):
        layers.append(Points(times[peak], breaks.wald[peak], ends.labels(peak)))
    return Plot("Evidence for a break", f"break after {name}", "Chow statistic", layers, scale, "stability")


def _at(shown: Shown, positions: Ints) -> Plan[Shown]:
    return Shown(shown.design, (yield from rows_at(positions)), np.ones(len(positions), dtype=bool), "")
