"""Regression and forecast bands, along one regressor or by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.commands.predict.fan_chart import forecast_figures
from regdiag.commands.shared.plotted_rows import shown_rows
from regdiag.design.sample import Sample, rows_at
from regdiag.design.slices import column_named, numeric_columns, slice_through
from regdiag.estimation.plots import scale_of
from regdiag.estimation.regression import RegressionFit
from regdiag.figures import Band, DotChart, Figure, Line, Plot, Points
from regdiag.language.syntax import ColumnRef
from regdiag.mentions import option
from regdiag.prediction.new_rows import NewRows
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.scales import ERROR_VARIANCE, LEVEL_VARIANCE, MEAN_VARIANCE

_MOST_NAMED_ROWS = 30
_MOST_MARKED_ROWS = 5


def predict_figures(
    predictor: Predictor,
    new: NewRows,
    records: Sequence[dict[str, Any]],
    fitted: tuple[Sample, RegressionFit] | None,
    on: str | None,
    seed: int,
) -> tuple[list[Figure], str]:
    """`records` are the first rows' predictions, and `fitted` is absent for a saved fit."""
    response = predictor.design.spec.equation.response.text
    if not on and (fans := forecast_figures(predictor, new, records, fitted and fitted[0])):
        return fans, _first_rows_note(len(records), new.count)
    columns = numeric_columns(predictor.design, predictor.mean_inputs)
    is_only_one = len({field[::2] for field in predictor.mean_fields}) == 1
    column = column_named(on, columns) if on else next(iter(columns.values()), None) if is_only_one else None
    figures: list[Figure] = [_by_row(records, response)]
    notes = [_first_rows_note(len(records), new.count)]
    usable = [place for place, record in enumerate(records) if record["prediction"] is not None]
    if column and usable:
        rows = new.blocks.run(rows_at(np.array(usable)))
        shown = shown_rows(*fitted, seed) if fitted else None
        known_x = shown.rows.values(column) if shown else np.empty(0)
        grid, along = slice_through(
            rows, 0, column, np.append(rows.values(column), known_x), (MEAN_VARIANCE, ERROR_VARIANCE, LEVEL_VARIANCE)
        )
        layers = _bands(grid, predictor.predict(along).numbers)
        if shown and fitted:
            layers.insert(
                -1, Points(known_x, np.interp(known_x, grid, layers[-1].y) + fitted[1].raw_residuals(shown.rows))
            )
            notes.append(shown.note)
        marked = usable[: _MOST_MARKED_ROWS if is_only_one else 1]
        heights = [records[place]["prediction"] for place in marked]
        layers.append(Points(rows.values(column)[: len(marked)], heights, [_name(records[place]) for place in marked]))
        is_alone = len({field[::2] for field in [*predictor.mean_fields, *predictor.variance_fields]}) == 1
        held = "" if is_alone else f", others as in {_name(records[usable[0]])}"
        if grid[0] < grid[-1]:
            figures.insert(0, _along(column, predictor, f"{response}{held}", layers))
        else:
            notes.append(f"For bands along {column.text}, give new rows that differ in it.")
    elif columns and not column:
        notes.append(f"For bands along one regressor, add {option('on', placeholder='COLUMN')}.")
    return figures, " ".join(filter(None, notes))


def _first_rows_note(shown: int, rows: int) -> str:
    return f"The plots show the first {shown:,} of the {rows:,} new rows." if rows > shown else ""


def _along(column: ColumnRef, predictor: Predictor, y_label: str, layers: list[Any]) -> Plot:
    return Plot(f"Predictions along {column.text}", column.text, y_label, layers, scale_of(column, predictor.design))


def _bands(x: Any, numbers: dict[str, Any]) -> list[Any]:
    layers = [Band(x, numbers["conf_low"], numbers["conf_high"], "the mean"), Line(x, numbers["prediction"])]
    if np.isnan(numbers["forecast_low"]).all():
        return layers
    return [Band(x, numbers["forecast_low"], numbers["forecast_high"], "one outcome"), *layers]


def _by_row(records: Sequence[dict[str, Any]], response: str) -> Figure:
    keys = ("row", "prediction", "conf_low", "conf_high", "forecast_low", "forecast_high")
    numbers = {key: np.array([record[key] for record in records], dtype=float) for key in keys}
    if len(records) > _MOST_NAMED_ROWS:
        return Plot("Predictions by row", "row", response, _bands(numbers["row"], numbers), "integer")
    kind = "conf" if np.isnan(numbers["forecast_low"]).all() else "forecast"
    intervals = list(zip(numbers[f"{kind}_low"], numbers[f"{kind}_high"], strict=True))
    return DotChart(
        "Forecast intervals" if kind == "forecast" else "Intervals for the mean",
        response,
        list(map(_name, records)),
        list(numbers["prediction"]),
        intervals,
        shows_zero=False,
    )


def _name(record: dict[str, Any]) -> str:
    return " ".join(filter(None, [record.get("group"), record.get("id") or f"row {record['row']}"]))
