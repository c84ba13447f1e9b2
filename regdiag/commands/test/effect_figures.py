"""The plots of an effect in focus: its curve, an omitted cause's contours, and the choices of controls."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from regdiag.estimation.plots import MOST_PANELS, scale_of
from regdiag.figures import Band, DotChart, Figure, Layer, Line, Plot, Points, Rule
from regdiag.formatting import number
from regdiag.numerics.arrays import Floats
from regdiag.numerics.ols import ranks
from regdiag.robustness.controls import Controls
from regdiag.robustness.curve import Curve, curve_of
from regdiag.robustness.focus import Focus
from regdiag.robustness.omitted import Omitted
from regdiag.robustness.parts import Robustness
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.verdict import EffectVerdict

_MOST_POINTS = 4_000
_BINS = 20
_MOST_BENCHMARKS = 4
_CURVE_POINTS = 400


def effect_figures(case: Case, verdicts: Sequence[EffectVerdict], found: Sequence[Robustness]) -> Iterator[Figure]:
    """An effect that has no curve, such as a contrast, is drawn as its intervals."""
    focus, without_curve = Focus(case), []
    for effect, verdict in list(zip(case.question.effects, verdicts, strict=True))[:MOST_PANELS]:
        if effect.variable and (curve := curve_of(focus, effect)):
            layers = _curve_layers(curve, case.level, is_binned=case.has(Trait.LINK))
            response = "linear predictor" if case.has(Trait.LINK) else focus.fit.model.equation.response.text
            scale = scale_of(effect.variable, case.sample.design)
            yield Plot(f"Effect of {effect.name}", effect.name, f"{response}, less the controls", layers, scale, "form")
        else:
            without_curve.append(verdict)
    if without_curve:
        yield _intervals(without_curve, case.level)
    for effect_found in found[: MOST_PANELS // 2]:
        if effect_found.omitted and effect_found.estimate:
            yield _contours(effect_found.term, effect_found.estimate, effect_found.omitted)
        if effect_found.controls and len(effect_found.controls.estimates) > 1:
            yield _specifications(effect_found.term, effect_found.controls)


def _curve_layers(curve: Curve, level: float, *, is_binned: bool) -> list[Layer]:
    """One row's working residual says little under a link, so the points are then the means of bins."""
    x, y = curve.x, curve.partial_residuals
    if is_binned:
        bins = np.unique((ranks(x) * _BINS).astype(np.int64), return_inverse=True)[1]
        x, y = (np.bincount(bins, values * curve.weights) / np.bincount(bins, curve.weights) for values in (x, y))
    step = -(-len(x) // _MOST_POINTS)
    return [
        Band(curve.grid, curve.flexible - curve.margins, curve.flexible + curve.margins, f"{100 * level:g}% band"),
        Points(x[::step], y[::step]),
        Line(curve.grid, curve.straight, "straight"),
        Line(curve.grid, curve.flexible, "flexible"),
    ]


def _intervals(verdicts: Sequence[EffectVerdict], level: float) -> DotChart:
    records = {
        f"{verdict.term}, {name}": record
        for verdict in verdicts
        for name, record in (("as given", verdict.given), ("checked", verdict.checked))
        if record
    }
    values = [record["estimate"] for record in records.values()]
    limits = [(record["conf_low"], record["conf_high"]) for record in records.values()]
    return DotChart("Effects in focus", f"estimate and {100 * level:g}% interval", list(records), values, limits)


def _contours(term: str, estimate: float, omitted: Omitted) -> Plot:
    """Each line joins the confounders that leave one estimate."""
    possible = [benchmark for benchmark in omitted.benchmarks if not math.isnan(benchmark.estimate)]
    marked = sorted(possible, key=lambda benchmark: -abs(benchmark.estimate - estimate))[:_MOST_BENCHMARKS]
    x, y = [benchmark.r2_focus for benchmark in marked], [benchmark.r2_response for benchmark in marked]
    right, top = (min(0.99, max(2.5 * omitted.robustness_value, 1.3 * max(v, default=0))) for v in (x, y))
    grid = right * np.linspace(0, 1, _CURVE_POINTS + 1)[1:] ** 2
    f_squared = omitted.partial_r_squared / (1 - omitted.partial_r_squared)

    def contour(bias: float) -> Floats:
        """`bias` is a share of the estimate."""
        heights = bias**2 * f_squared * (1 - grid) / grid
        return np.where(heights <= top, heights, np.nan)

    layers: list[Layer] = [
        *(Line(grid, contour(bias), number(estimate * (1 - bias), 2), guide=True) for bias in (0.25, 0.5, 1.5, 2)),
        Line(grid, contour(1), "estimate 0"),
        Points([0, *x], [0, *y], [f"as given, {number(estimate)}", *(benchmark.term for benchmark in marked)]),
    ]
    return Plot(f"{term} under an omitted cause", f"its partial R² with {term}", "with the response", layers)


def _specifications(term: str, controls: Controls) -> Plot:
    estimates = controls.estimates
    shown = np.unique(np.linspace(0, len(estimates) - 1, _CURVE_POINTS).round().astype(np.int64))
    layers: list[Layer] = [Rule("y", 0), Rule("y", controls.given, "as given"), Points(shown + 1, estimates[shown])]
    return Plot(f"{term} under each set of controls", "models, by their estimate", "estimate", layers, "integer")
