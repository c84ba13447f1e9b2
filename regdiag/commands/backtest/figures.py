"""A backtest's outcomes against their forecasts, and its population against the fit's."""

from collections.abc import Sequence

import numpy as np

from regdiag.commands.shared.grading import Grades
from regdiag.figures import Band, DotChart, Figure, Layer, Line, Plot, Points, Rule, Scale
from regdiag.prediction.backtest.totals import Backtest
from regdiag.prediction.population import Shift
from regdiag.sources.frame import Kind

_MOST_POINTS = 2_000
_MOST_TERMS = 15


def backtest_figures(
    backtest: Backtest, grades: Grades | None, shifts: Sequence[Shift], terms: Sequence[str], moved: str | None
) -> list[Figure]:
    """`moved` is the term whose slope has moved."""
    if grades:
        figures = [grades.calibration_plot(), *grades.roc_curve()]
    else:
        figures = _errors(backtest, terms, moved) if backtest.n else []
    if largest := sorted((shift for shift in shifts if shift.psi >= 0), key=lambda shift: -shift.psi)[:_MOST_TERMS]:
        names, indexes, _ = zip(*largest, strict=True)
        figures.append(DotChart("Shift from the fitted rows", "stability index", names, indexes, topic="population"))
    return figures


def _errors(backtest: Backtest, terms: Sequence[str], moved: str | None) -> list[Figure]:
    predictor, rows = backtest.predictor, backtest.sample
    rows = rows[:: -(-len(rows) // _MOST_POINTS)]
    spec, forecasts = predictor.design.spec, rows.forecasts
    is_series = len(rows) > 1 and bool(rows.follows.all())
    if not is_series:
        order = np.argsort(forecasts, kind="stable")
        rows, forecasts = rows[order], forecasts[order]
    x = rows.times if is_series else forecasts
    outcomes: list[Layer] = [Line(x, forecasts, "forecast"), Points(x, rows.observed)]
    errors: list[Layer] = [Rule("y", 0), Points(x, rows.errors)]
    if predictor.has_forecast_intervals:
        low, high = rows.margins
        outcomes.insert(0, Band(x, forecasts + low, forecasts + high, "one outcome"))
        errors.insert(0, Band(x, low, high, ""))
    along = (spec.model_text.time or "") if is_series else "forecast"
    scale = _scale(backtest) if is_series else "linear"
    figures: list[Figure] = [
        Plot("Forecast errors and their intervals", along, "error", errors, scale, "forecasts"),
        Plot("Outcomes and their forecasts", along, spec.equation.response.text, outcomes, scale, "forecasts"),
    ]
    if moved is not None:  # first, since the page shows that one beside the verdict
        layers: list[Layer] = [Rule("y", 0), Points(rows.regressors[:, terms.index(moved)], rows.errors)]
        figures.insert(0, Plot("Forecast errors by regressor", f"{moved}, centred", "error", layers, topic="forecasts"))
    return figures


def _scale(backtest: Backtest) -> Scale:
    predictor = backtest.predictor
    time = predictor.design.spec.time
    are_dates = predictor.history.are_dates if predictor.history else time and predictor.kind_of(time) is Kind.DATE
    return "days" if are_dates else "linear"
