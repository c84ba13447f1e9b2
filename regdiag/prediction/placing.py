"""New rows in time: their periods, and lags from the rows before them, whether new or fitted."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from regdiag.design.codes import coded
from regdiag.design.lags import KEY, places_back, taken, with_lags
from regdiag.design.ordering import check_times, in_time_order
from regdiag.design.row_index import distinct_times, panel_keys, refuse_repeats, with_panel_keys
from regdiag.engine.dataset import Dataset
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import text
from regdiag.numerics.labels import LabelIndex
from regdiag.prediction.history import clock_of
from regdiag.prediction.predictor import Predictor
from regdiag.report import Notice
from regdiag.sources.frame import PERIOD, Field, Frame, Loaded, Role

_ROW = Field(" row", Role.NUMBER)


class PlacedRows(NamedTuple):
    frames: Dataset[Frame]
    is_anchored: bool
    """Whether it is known how the rows lie to the fitted ones. If not, they have keys but no periods."""
    notices: list[Notice]


def placed(
    predictor: Predictor, loaded: Loaded, lagged: Sequence[Field], group: Field | None, *, sorts: bool
) -> PlacedRows:
    """With `sorts`, which lags need, the rows come back in order of path and time. A path is a unit in a group."""
    spec, history, frames = predictor.design.spec, predictor.history, loaded.frames
    clock = clock_of(predictor.design, history)
    assert clock, "only a model with a time places its rows"
    times = distinct_times(frames, clock)
    periods = history.periods_of(times) if history else None
    is_anchored = periods is not None
    periods_of = partial(_periods, clock, times, np.arange(1.0, len(times) + 1) if periods is None else periods)
    unit, notices = spec.unit if spec.unit in loaded.types else None, []
    path = unit or group
    if unit and group:
        path = Field(f"{group.name} and {unit.name}", Role.GROUP)
        frames = frames.map(partial(_with_path, path, group, unit))
    if path:
        frames = with_panel_keys(frames, path, LabelIndex(), periods_of)
    else:
        frames = frames.map(lambda frame: frame.with_columns(dict.fromkeys([PERIOD, KEY], periods_of(frame))))
    if sorts:
        frames = in_time_order(frames, KEY, loaded.rows, len(loaded.types) + 2)
    if lagged and path:
        refuse_repeats(frames, path, clock)
    elif lagged:
        notices = check_times(frames, clock, loaded.types[clock].kind)
        if history and is_anchored and history.is_even:
            notices = []  # then lags count periods, and a gap gives a missing value
    if lagged:
        frames = with_lags(frames.map(partial(_with_sources, predictor, lagged)), lagged)
    if history and is_anchored and lagged and len(last := history.last_rows):
        units = LabelIndex()
        codes = coded(units, last.columns[unit]) if unit else np.zeros(len(last), np.int32)
        last = last.with_columns({KEY: panel_keys(codes, last.columns[PERIOD])})
        frames = frames.map(partial(_with_fitted_lags, last, unit, units, lagged))
    if not is_anchored:
        frames = frames.map(partial(_without_periods, lagged))
    return PlacedRows(frames, is_anchored, notices)


def in_file_order(frames: Dataset[Frame], loaded: Loaded) -> Dataset[Frame]:
    """Undo a sort."""
    numbered = frames.map(lambda frame: frame.with_columns({_ROW: frame.rows.astype(float)}))
    return in_time_order(numbered, _ROW, loaded.rows, 2 * len(loaded.types) + 6)


def _periods(clock: Field, times: Floats, periods: Floats, frame: Frame) -> Floats:
    return np.asarray(np.append(periods, np.nan)[np.searchsorted(times, frame.columns[clock])])


def _with_sources(predictor: Predictor, lagged: Sequence[Field], frame: Frame) -> Frame:
    absent = [source for field in lagged if (source := field._replace(lag=0)) not in frame.columns]
    return frame.with_columns({field: predictor.missing_column(field, len(frame)) for field in absent})


def _with_path(path: Field, group: Field, unit: Field, frame: Frame) -> Frame:
    labels = pc.binary_join_element_wise(frame.columns[group], frame.columns[unit], text(" / "))
    return frame.with_columns({path: labels})


def _with_fitted_lags(
    last: Frame, unit: Field | None, units: LabelIndex, lagged: Sequence[Field], frame: Frame
) -> Frame:
    columns = dict(frame.columns)
    keys = panel_keys(units.codes(columns[unit]).astype(np.int32), columns[PERIOD]) if unit else columns[PERIOD]
    for field in lagged:
        places = places_back(last.columns[KEY], keys, columns[PERIOD], field.lag)
        own, fitted = columns[field], taken(last.columns[field._replace(lag=0)], places)
        columns[field] = (
            np.where(np.isnan(own), fitted, own) if isinstance(own, np.ndarray) else pc.coalesce(own, fitted)
        )
    return Frame(columns, frame.rows)


def _without_periods(lagged: Sequence[Field], frame: Frame) -> Frame:
    trends = [PERIOD, *(field for field in lagged if field.role is Role.PERIOD)]
    return frame.with_columns(dict.fromkeys(trends, np.full(len(frame), np.nan)))
