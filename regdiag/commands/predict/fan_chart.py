"""The fan chart: a series' history, then its forecast and band."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample, rows_at
from regdiag.figures import Band, Figure, Layer, Line, Plot, Points
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import ColumnRef, Node
from regdiag.numerics.arrays import Floats
from regdiag.prediction.history import clock_of
from regdiag.prediction.new_rows import NewRows
from regdiag.prediction.predictor import Predictor
from regdiag.sources.cells.times import parse_time

_LEAST_HISTORY = 60
_MOST_HISTORY = 2_000
_MOST_PATHS = 12
_MOST_BANDS = 3


def forecast_figures(
    predictor: Predictor, new: NewRows, records: Sequence[dict[str, Any]], sample: Sample | None
) -> list[Figure]:
    """None unless the new rows are one series, or one for each group, after the fitted rows."""
    spec, history = predictor.design.spec, predictor.history
    clock = clock_of(predictor.design, history)
    if not (history and clock and records and "time" in new.names) or spec.unit:
        return []
    if new.clock:
        times = new.blocks.run(rows_at(np.arange(len(records)))).frame.columns[clock]
    else:
        order = spec.model_text.day_order or "dmy"
        times = np.array([parse_time(record["time"] or "", order) for record in records], dtype=float)
    groups = np.array([record.get("group") or "forecast" for record in records])
    paths = {name: np.flatnonzero(groups == name) for name in list(dict.fromkeys(groups.tolist()))[:_MOST_PATHS]}
    paths = {name: rows[np.argsort(times[rows])] for name, rows in paths.items()}
    if not all((np.diff(times[rows], prepend=history.recent[-1]) > 0).all() for rows in paths.values()):
        return []
    past = None
    if sample:
        shown = min(sample.n, _MOST_HISTORY, max(_LEAST_HISTORY, 4 * len(records)))
        past = sample.run(rows_at(np.arange(sample.n - shown, sample.n)), "Plotting")

    def observed(node: Node) -> tuple[Floats, Floats]:
        if past:
            is_response = node is spec.equation.response
            return past.frame.columns[clock], predictor.design.model.response(past) if is_response else past.values(
                node
            )
        tail = Block(history.last_rows, history.last_rows.rows, predictor.design.codebook.learnt)
        rows = (
            min(len(tail), len(history.recent))
            if isinstance(node, ColumnRef) and node.field in tail.frame.columns
            else 0
        )
        return (history.recent[-rows:], tail.values(node)[-rows:]) if rows else (np.empty(0), np.empty(0))

    def fan(node: Node, keys: Sequence[str], band: str) -> Plot:
        x, y = observed(node)
        numbers = {key: np.array([record[key] for record in records], dtype=float) for key in keys}
        bands, lines = list[Layer](), list[Layer]()
        for name, rows in paths.items():
            # The fan opens from the last observation.
            along = np.append(x[-1:], times[rows])
            centre, low, high = (np.append(y[-1:], numbers[key][rows]) for key in keys)
            bands.append(Band(along, low, high, band if len(paths) == 1 else name))
            lines.append(Line(along, centre, name))
        layers = [*bands, *lines] if len(paths) <= _MOST_BANDS else lines
        if len(x):
            layers.append(Line(x, y, "observed") if len(x) > 1 else Points(x, y))
        return Plot(
            f"Forecast of {node.text}", clock.name, node.text, layers, "days" if history.are_dates else "linear"
        )

    response = spec.equation.response
    if not predictor.has_forecast_intervals:
        return [fan(response, ("prediction", "conf_low", "conf_high"), "the mean")]
    figures: list[Figure] = [fan(response, ("prediction", "forecast_low", "forecast_high"), "one outcome")]
    if "original_median" in records[0]:
        column = predictor.response_column if predictor.level_fields else None
        original = ColumnRef(column.name, column) if column else unwrapped(response).children[0]
        figures.insert(0, fan(original, ("original_median", "original_low", "original_high"), "one outcome"))
    return figures
