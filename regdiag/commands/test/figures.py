"""Residual plots."""

import numpy as np
from scipy import special

from regdiag.commands.shared.plotted_rows import EXTREME_ROWS, leverage_plot, plotted_value, shown_rows
from regdiag.commands.test.examining import Examination
from regdiag.commands.test.panel_figures import panel_figures
from regdiag.commands.test.series_figures import series_figures
from regdiag.design.codebook import level_name
from regdiag.design.layout import Factor
from regdiag.design.sample import Sample
from regdiag.estimation.plots import MOST_PANELS, Shown, scale_of
from regdiag.figures import DotChart, Figure, Layer, Line, Plot, Rule, Scale
from regdiag.influence.measures import Limits
from regdiag.numerics.arrays import Floats

_RESIDUAL = "standardised residual"
_MARKS = (Rule("y", 0), Rule("y", 4, "+4s"), Rule("y", -4, "−4s"))
_MOST_LEVELS = 20


def test_figures(sample: Sample, found: Examination, seed: int) -> tuple[list[Figure], str]:
    """The plots, and a note on what they leave out."""
    fit = found.model.fit
    if fit.is_exact:
        return [], "The model fits exactly, so there are no residuals to plot."
    if own := found.model.estimation.residual_figures(sample):
        return own, ""
    shown = shown_rows(sample, fit, seed)
    residuals, fitted = fit.standardized(shown.rows), fit.fitted(shown.rows)

    def against(x: Floats, name: str, scale: Scale = "linear", topic: str = "") -> Plot:
        layers: list[Layer] = [*_MARKS, *shown.scatter(x, residuals), shown.trend(x, residuals)]
        return Plot(f"Residuals against {name}", name, _RESIDUAL, layers, scale, topic)

    spread = np.sqrt(np.abs(residuals))
    spread_layers: list[Layer] = [*shown.scatter(fitted, spread), shown.trend(fitted, spread)]
    figures: list[Figure] = [
        against(fitted, "fitted values", topic="form"),
        Plot(
            "Scale-location",
            "fitted values",
            f"√|{_RESIDUAL}|",
            spread_layers,
            topic="" if _is_arch(found) else "variance",
        ),
        _normal_quantiles(shown, residuals, fit.n),
        leverage_plot(shown, fit, Limits()),
        against(*shown.order()),
    ]
    spec = sample.design.spec
    if spec.unit:
        figures += panel_figures(sample, fit, spec.unit)
    elif spec.time:
        figures += series_figures(sample, found.model, shown, residuals)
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
    more = f" Only the first {MOST_PANELS} regressors are plotted." if len(distinct) > MOST_PANELS else ""
    return figures, (shown.note + more).strip()


def _is_arch(found: Examination) -> bool:
    """Whether the variance moves more clearly with time than with the regressors."""
    tests = [test for test in found.outcomes if test.diagnostic.assumption == "variance"]
    p_values = {test.diagnostic.name: test.result.p_value for test in tests if test.result}
    return "arch" in p_values and p_values["arch"] == min(p_values.values())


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
        [own[0] for own in quantiles.values()],
        [(own[1], own[2]) for own in quantiles.values()],
    )
