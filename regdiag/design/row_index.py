"""The rows in order of unit and time, with their periods and lags."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.codes import Coder, Codes, in_batches, local_codes
from regdiag.design.keeping import held, kept
from regdiag.design.lags import KEY, Series, belongs, rows_of, series_picked_by, with_lags, with_periods
from regdiag.design.ordering import first_repeat, in_time_order
from regdiag.design.statement import Statement
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import scan
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import PERIOD, Field, Frame, Loaded, Role


class IndexedRows(NamedTuple):
    frames: Dataset[Frame]
    """Every row, before the mask."""
    series: Series = ()


def indexed(statement: Statement, loaded: Loaded) -> IndexedRows:
    """Order the rows, and add the columns that depend on the order."""
    time, unit, frames = statement.time, statement.unit, loaded.frames
    lagged = [field for field in statement.all_fields if field.lag]
    order = KEY if unit else time
    if order is None:
        return IndexedRows(frames)
    if unit:
        frames = with_panel_keys(frames, unit, time, distinct_times(frames, time) if time else np.empty(0))
    frames = in_time_order(frames, order, loaded.rows, len(loaded.types) + 2)
    if time is None or not (unit or counts_periods(statement)):
        return IndexedRows(frames)
    series: Series = ()
    if statement.where and first_repeat(frames, order):
        series = series_picked_by(statement.where)
    if unit:
        refuse_repeats(frames.map(partial(rows_of, series)), unit, time)
        frames = frames.map(partial(_keys_within, series)) if series else frames
    else:
        frames = with_periods(frames, time, series)
    return IndexedRows(with_lags(frames, lagged) if lagged else frames, series)


def counts_periods(statement: Statement) -> bool:
    """Whether the model has a lag or a trend, to which rows matter that the mask drops."""
    return any(field.lag or field == PERIOD for field in statement.all_fields)


def distinct_times(frames: Dataset[Frame], time: Field) -> Floats:
    """In rising order."""
    times: Floats = frames.run(scan(lambda frame: np.unique(frame.columns[time]), np.union1d), "Counting periods")
    return times[~np.isnan(times)]


def with_panel_keys(frames: Dataset[Frame], unit: Field, time: Field | None, times: Floats) -> Dataset[Frame]:
    """Units are in order of first appearance, and the periods are the `times`."""

    def add_keys(frame: Frame, codes: Codes) -> tuple[Frame, None]:
        periods = np.ones(len(frame))
        if time:
            periods = np.where(np.isnan(own := frame.columns[time]), np.nan, np.searchsorted(times, own) + 1.0)
        keys = np.where(codes < 0, np.nan, codes * (len(times) + 2.0) + periods)
        return Frame(frame.columns | {PERIOD: periods, KEY: keys}, frame.rows), None

    own_codes = frames.stream(lambda frame: [local_codes([unit], frame)], "Finding units")
    codes = [
        handle
        for batch in in_batches(own_codes, [Coder()])
        for handle in held(frames.runner, [each for (each,) in batch], "Finding units")
    ]
    return kept(frames, codes, add_keys, "Finding units")[0]


def refuse_repeats(frames: Dataset[Frame], unit: Field, time: Field) -> None:
    """The frames are in order of their keys."""
    if pair := first_repeat(frames, KEY):
        name, when = (pair.columns[field][0].as_py() for field in (unit, Field(time.name, Role.LABEL)))
        raise UserError(
            f"Rows {pair.rows[0]} and {pair.rows[1]} both have {unit.name} {name} and {time.name} {when}. "
            f"A unit may have each time once. Remove one row, or choose among them with {option('where')}."
        )


def _keys_within(series: Series, frame: Frame) -> Frame:
    return Frame(frame.columns | {KEY: np.where(belongs(series, frame), frame.columns[KEY], np.nan)}, frame.rows)
