"""A backtest's outcomes against their forecasts."""

from collections.abc import Sequence

import numpy as np

from regdiag.figures import Band, Figure, Layer, Line, Plot, Points, Rule, Scale
from regdiag.prediction.backtest import Backtest
from regdiag.sources.frame import Kind

_MOST_POINTS = 2_000


def backtest_figures(backtest: Backtest, moved: int | None, terms: Sequence[str]) -> list[Figure]:
    """`moved` is the place among the terms of a slope that has moved."""
    predictor, rows = backtest.predictor, backtest.sample
    rows = rows[:: -(-len(rows) // _MOST_POINTS)]
    spec, forecasts = predictor.design.spec, rows.observed - rows.errors
    is_series = len(rows) > 1 and bool(rows.follows.all())
    if not is_series:
        order = np.argsort(forecasts, kind="stable")
        rows, forecasts = rows[order], forecasts[order]
    x = rows.times if is_series else forecasts
    outcomes: list[Layer] = [Line(x, forecasts, "forecast"), Points(x, rows.observed)]
    errors: list[Layer] = [Rule("y", 0), Points(x, rows.errors)]
    if backtest.has_intervals:
        low, high = (each * rows.std_errors for each in backtest.multipliers)
        outcomes.insert(0, Band(x, forecasts + low, forecasts + high, "one outcome"))
        errors.insert(0, Band(x, low, high, ""))
    along = (spec.model_text.time or "") if is_series else "forecast"
    scale = _scale(backtest) if is_series else "linear"
    figures: list[Figure] = [
        Plot("Forecast errors and their intervals", along, "error", errors, scale, "forecasts"),
        Plot("Outcomes and their forecasts", along, spec.equation.response.text, outcomes, scale, "forecasts"),
    ]
    if moved is not None:  # first, since the page shows that one beside the verdict
        layers: list[Layer] = [Rule("y", 0), Points(rows.regressors[:, moved], rows.errors)]
        figures.insert(
            0, Plot("Forecast errors by regressor", f"{terms[moved]}, centred", "error", layers, topic="forecasts")
        )
    return figures


def _scale(backtest: Backtest) -> Scale:
    predictor = backtest.predictor
    time = predictor.design.spec.time
    are_dates = predictor.history.are_dates if predictor.history else time and predictor.kind_of(time) is Kind.DATE
    return "days" if are_dates else "linear"
