"""Residual plots."""

import numpy as np
from scipy import special

from regdiag.design.codebook import level_name
from regdiag.design.layout import Factor
from regdiag.design.sample import Sample, rows_at
from regdiag.diagnostics.breaks import trimmed_breaks
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.ljung_box import autocorrelations
from regdiag.diagnostics.segments import TRIM
from regdiag.engine.plans import attempt, together
from regdiag.errors import Undefined
from regdiag.influence.measures import Limits, standardized
from regdiag.numerics.arrays import Floats
from regdiag.numerics.limit_distributions import sup_wald_critical
from regdiag.report import DotChart, Figure, Layer, Line, Plot, Points, Rule, Scale, Stems
from regdiag.workflows.examining import Examination
from regdiag.workflows.figures.outliers import leverage_plot
from regdiag.workflows.figures.rows import EXTREME_ROWS, MOST_PANELS, Shown, plotted_value, scale_of, shown_rows

_RESIDUAL = "standardised residual"
_MARKS = (Rule("y", 0), Rule("y", 4, "+4s"), Rule("y", -4, "−4s"))
_MOST_LEVELS = 20


def test_figures(sample: Sample, found: Examination, seed: int) -> tuple[list[Figure], str]:
    fit = found.estimates.fit
    if fit.is_exact:
        return [], "The model fits exactly, so there are no residuals to plot."
    shown = shown_rows(sample, fit, seed)
    residuals, fitted = standardized(fit, shown.rows), fit.fitted(shown.rows)

    def against(x: Floats, name: str, scale: Scale = "linear", topic: str = "") -> Plot:
        layers: list[Layer] = [*_MARKS, *shown.scatter(x, residuals), shown.trend(x, residuals)]
        return Plot(f"Residuals against {name}", name, _RESIDUAL, layers, scale, topic)

    spread = np.sqrt(np.abs(residuals))
    spread_layers: list[Layer] = [*shown.scatter(fitted, spread), shown.trend(fitted, spread)]
    figures: list[Figure] = [
        against(fitted, "fitted values", topic="form"),
        Plot("Scale-location", "fitted values", f"√|{_RESIDUAL}|", spread_layers, topic="variance"),
        _normal_quantiles(shown, residuals, fit.n),
        leverage_plot(shown, fit, Limits()),
        against(*shown.order()),
    ]
    if sample.design.statement.time:
        figures += _serial_figures(sample, found.model, shown)
    factors = [
        factor
        for term in sample.design.regressors.terms
        for factor in term.factors
        if len(factor.levels) <= _MOST_LEVELS
    ]
    distinct = {plotted_value(factor.variable).text: factor for factor in factors}
    for factor in list(distinct.values())[:MOST_PANELS]:
        x = plotted_value(factor.variable)
        by_level = _by_level(shown, factor, residuals) if factor.levels else None
        figures.append(by_level or against(shown.rows.values(x), x.text, scale_of(x, sample.design)))
    more = f" Only the first {MOST_PANELS} regressors are plotted." * (len(distinct) > MOST_PANELS)
    return figures, (shown.note + more).strip()


def _normal_quantiles(shown: Shown, residuals: Floats, n: int) -> Plot:
    """In a sample, the most extreme residuals have their exact ranks, and the random ones stand for the rest."""
    order = np.argsort(residuals)[: np.count_nonzero(~np.isnan(residuals))]
    shares = (np.arange(len(order)) + 0.5) / len(order)
    if shown.note:
        tail = (np.arange(EXTREME_ROWS) + 0.5) / n
        middle = order[EXTREME_ROWS:-EXTREME_ROWS]
        middle = middle[shown.is_random[middle]]
        inside = np.linspace(EXTREME_ROWS / n, 1 - EXTREME_ROWS / n, 2 * len(middle) + 1)[1::2]
        order = np.concatenate([order[:EXTREME_ROWS], middle, order[-EXTREME_ROWS:]])
        shares = np.concatenate([tail, inside, 1 - tail[::-1]])
    expected = np.full(len(residuals), np.nan)
    expected[order] = special.ndtri(shares)
    layers: list[Layer] = [Line([-9, 9], [-9, 9], guide=True), *shown.scatter(expected, residuals)]
    return Plot("Normal Q-Q", "normal quantile", _RESIDUAL, layers, topic="normality")


def _by_level(shown: Shown, factor: Factor, residuals: Floats) -> DotChart:
    codes = np.where(shown.is_random & ~np.isnan(residuals), factor.codes(shown.rows), -1)
    groups = {level_name(level): residuals[codes == code] for code, level in enumerate(factor.levels)}
    quantiles = {name: np.quantile(values, [0.5, 0.1, 0.9]) for name, values in groups.items() if len(values)}
    return DotChart(
        f"Residuals by {factor.variable.text}",
        "median and middle 80%",
        list(quantiles),
        [each[0] for each in quantiles.values()],
        [(each[1], each[2]) for each in quantiles.values()],
    )


def _serial_figures(sample: Sample, model: FittedModel, shown: Shown) -> list[Figure]:
    lags = max(1, min(sample.n // 4, int(10 * np.log10(sample.n))))
    correlations, breaks = sample.run(
        together(attempt(autocorrelations(model, lags)), attempt(trimmed_breaks(model))), "Plotting"
    )
    figures: list[Figure] = []
    if not isinstance(correlations, Undefined):
        bound = 1.96 / np.sqrt(sample.n)
        layers: list[Layer] = [
            Rule("y", bound, "5% limit"),
            Rule("y", -bound),
            Stems(np.arange(1, lags + 1), correlations),
        ]
        figures.append(Plot("Autocorrelations", "lag", "correlation of residuals", layers, "integer", "independence"))
    if not isinstance(breaks, Undefined) and breaks.ranks.any():
        ends = Shown(shown.design, sample.run(rows_at(breaks.rows_before - 1)), shown.is_random, "")
        (times, name, scale), peak = ends.order(), np.array([breaks.wald.argmax()])
        limit = Rule("y", sup_wald_critical(0.05, int(breaks.ranks.max()), TRIM), "5% limit")
        path: list[Layer] = [limit, Line(times, breaks.wald), Points(times[peak], breaks.wald[peak], ends.labels(peak))]
        figures.append(Plot("Evidence for a break", f"break after {name}", "Chow statistic", path, scale, "stability"))
    return figures
