"""Coefficients, added-variable plots, and the curve of a nonlinear model."""

import numpy as np

from regdiag.commands.shared.family_figures import family_figures
from regdiag.commands.shared.plotted_rows import MOST_PANELS, Shown, scale_of, shown_rows
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.slices import numeric_columns, slice_through
from regdiag.design.sample import Sample
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimation
from regdiag.estimation.instruments import TwoStageFit
from regdiag.estimation.instruments_strength import outside_part
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.resistant import ResistantFit
from regdiag.figures import DotChart, Figure, Layer, Line, Plot, Points
from regdiag.language.syntax import fields_in
from regdiag.numerics.arrays import Floats
from regdiag.options import ModelOptions

_MOST_COEFFICIENTS = 40


def fit_figures(
    sample: Sample, estimation: Estimation, estimates: Estimates, request: Request[ModelOptions]
) -> tuple[list[Figure], str]:
    """With a note on the rows that they show."""
    fit, (low, high) = estimates.fit, estimates.intervals(request.level)
    # The intercept and a threshold are in other units than the slopes, and would squash them.
    slopes = [j for j in range(fit.model.layout.intercept, len(fit.names)) if not np.isnan(fit.coefficients[j])]
    is_cut = not fit.is_linear and sample.design.spec.on is not None
    listed = [j for j in slopes if not (is_cut and fit.names[j] in ("threshold", "scale"))][:_MOST_COEFFICIENTS] or [0]
    chart = DotChart(
        "Coefficients",
        f"estimate and {100 * request.level:g}% interval",
        [fit.names[j] for j in listed],
        list(fit.coefficients[listed]),
        list(zip(low[listed], high[listed], strict=True)),
    )
    if estimation.glm:
        return [chart, *family_figures(sample, estimation.glm)], ""
    shown = shown_rows(sample, fit, request.seed)
    if not fit.is_linear:
        return [*_curves(shown, fit), chart], shown.note
    free = [j for j in slopes if fit.names[j] not in fit.fixed]
    more = f" Added-variable plots are for the first {MOST_PANELS} coefficients." if len(free) > MOST_PANELS else ""
    if isinstance(fit, ResistantFit):
        plots = [_resistant_added_variable(shown, fit, j) for j in free[:MOST_PANELS]]
    else:
        projected = estimation.stages.columns if estimation.stages else ()
        plots = [_added_variable(shown, fit, j, is_projected=j in projected) for j in free[:MOST_PANELS]]
    if stages := estimation.stages:
        plots = [*(_first_stage(shown, stages, at) for at in range(min(len(stages.columns), MOST_PANELS))), *plots]
    return [chart, *plots], (shown.note + more).strip()


def _added_variable(shown: Shown, fit: RegressionFit, column: int, *, is_projected: bool) -> Plot:
    """Both axes are freed of the other regressors, so the line's slope is the coefficient."""
    x, name = _freed(fit.q(shown.rows), fit, column), fit.names[column]
    slope, residuals = fit.coefficients[column], fit.residuals(shown.rows)
    layers: list[Layer] = [*shown.scatter(x, slope * x + residuals, notable=np.abs(x * residuals)), _line(x, slope)]
    given = "| others, weighted" if fit.weighting else "| others"
    x_label = f"{'predicted ' if is_projected else ''}{name} {given}"
    return Plot(f"Added variable: {name}", x_label, f"{fit.model.equation.response.text} {given}", layers)


def _resistant_added_variable(shown: Shown, fit: ResistantFit, column: int) -> Plot:
    """Unweighted, since the bisquare's weights would put the rejected rows at the origin."""
    rows, name, slope = shown.rows, fit.names[column], fit.coefficients[column]
    x = _freed(fit.basis.coordinates(rows), fit, column)
    points = shown.marking(x, slope * x + fit.raw_residuals(rows), fit.mm.room(rows) == 0)
    y_label = f"{fit.model.equation.response.text} | others"
    return Plot(f"Added variable: {name}", f"{name} | others", y_label, [*points, _line(x, slope)])


def _first_stage(shown: Shown, stages: TwoStageFit, index: int) -> Plot:
    """An endogenous column against what the outside instruments add to its prediction. The slope is 1."""
    stage, name = stages.first_stages[index], stages.names[index]
    contrasts, values = outside_part(stages, stage)
    x, residuals = stage.q(shown.rows) @ (values @ contrasts), stage.residuals(shown.rows)
    layers: list[Layer] = [*shown.scatter(x, x + residuals, notable=np.abs(x * residuals)), _line(x, 1.0)]
    given = "| exogenous, weighted" if stage.weighting else "| exogenous"
    return Plot(f"First stage: {name}", "what the outside instruments predict", f"{name} {given}", layers)


def _freed(coordinates: Floats, fit: RegressionFit, column: int) -> Floats:
    """A regressor less what the others explain of it."""
    contrast = fit.bread[column]
    return np.asarray(coordinates @ contrast / (contrast @ contrast))


def _line(x: Floats, slope: float) -> Line:
    ends = np.array([x.min(), x.max()])
    return Line(ends, slope * ends)


def _curves(shown: Shown, fit: RegressionFit) -> list[Plot]:
    spec, rows = shown.design.spec, shown.rows
    inputs = [*filter(None, [spec.on]), *spec.equation.predictors]
    columns = list(numeric_columns(shown.design, inputs).values())[: 1 if spec.on else 2]
    response, fitted = spec.equation.response.text, fit.fitted(rows)
    typical = int(np.argsort(fitted)[len(fitted) // 2])
    has_others = len({field.name for field in fields_in(*inputs)}) > 1
    plots = []
    for column in columns:
        x = rows.values(column)
        grid, along = slice_through(rows, typical, column, x)
        with np.errstate(all="ignore"):
            curve = fit.fitted(along)
        y = np.interp(x, grid, curve) + fit.raw_residuals(rows) if has_others else fit.model.response(rows)
        label = f"{response}, others as in a middle row" if has_others else response
        plots.append(
            Plot("Fitted curve", column.text, label, [Points(x, y), Line(grid, curve)], scale_of(column, shown.design))
        )
    both: list[Layer] = [
        Line([fitted.min(), fitted.max()], [fitted.min(), fitted.max()]),
        *shown.scatter(fitted, fit.model.response(rows), notable=np.abs(fit.residuals(rows))),
    ]
    return [*plots, Plot("Observed against fitted", "fitted values", response, both)]
