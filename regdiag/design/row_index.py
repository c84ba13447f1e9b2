"""The rows in order of unit and time, with their periods and lags."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.codes import Codes, coded
from regdiag.design.keeping import held, kept
from regdiag.design.lags import KEY, MOST_PERIODS, Series, belongs, rows_of, series_picked_by, with_lags, with_periods
from regdiag.design.ordering import UNEVEN, first_repeat, in_time_order
from regdiag.design.panel_calendar import PanelCalendar, calendar_of, steps_within_units, usual_step
from regdiag.design.spec import ModelSpec
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import scan
from regdiag.errors import LimitError, UserError
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.labels import LabelIndex
from regdiag.report import Notice
from regdiag.sources.frame import PERIOD, Field, Frame, Kind, Loaded, Role


class IndexedRows(NamedTuple):
    frames: Dataset[Frame]
    """Every row, before the mask."""
    series: Series = ()
    calendar: PanelCalendar | None = None
    """Of a panel whose periods are not simply its distinct times."""
    notices: Sequence[Notice] = ()


def indexed(spec: ModelSpec, loaded: Loaded) -> IndexedRows:
    """Order the rows, and add the columns that depend on the order."""
    time, unit, frames = spec.time, spec.unit, loaded.frames
    lagged = [field for field in spec.all_fields if field.lag]
    order = KEY if unit else time
    if order is None:
        return IndexedRows(frames)
    if unit:
        times = distinct_times(frames, time) if time else np.empty(0)
        if len(times) > MOST_PERIODS:
            raise LimitError(
                f"{spec.model_text.time} has more distinct times than a panel's limit of {MOST_PERIODS:,}."
            )
        frames = with_panel_keys(frames, unit, LabelIndex(), partial(periods_among, times, time))
    frames = in_time_order(frames, order, loaded.rows, len(loaded.types) + 2)
    if time is None or not (unit or counts_periods(spec)):
        return IndexedRows(frames)
    series: Series = ()
    if spec.where and first_repeat(frames, order):
        series = series_picked_by(spec.where)
    calendar, notices = None, list[Notice]()
    if unit:
        refuse_repeats(frames.map(partial(rows_of, series)), unit, time)
        frames = frames.map(partial(_keys_within, series)) if series else frames
        frames, calendar, notices = _by_the_calendar(frames, times, spec, loaded)
    else:
        frames = with_periods(frames, time, series)
    return IndexedRows(with_lags(frames, lagged) if lagged else frames, series, calendar, notices)


def _by_the_calendar(
    frames: Dataset[Frame], times: Floats, spec: ModelSpec, loaded: Loaded
) -> tuple[Dataset[Frame], PanelCalendar | None, list[Notice]]:
    """Periods that number the distinct times give way to those of the calendar, where it can be known."""
    assert spec.dates
    are_dates = loaded.types[spec.dates].kind is Kind.DATE
    clock = distinct_times(frames, spec.dates) if are_dates else times
    calendar = calendar_of(frames, clock, are_dates=are_dates) if len(clock) == len(times) else None
    ranks = np.arange(1.0, len(times) + 1)
    name, notices = spec.model_text.time, []
    if calendar and (periods := calendar.periods(clock))[-1] <= MOST_PERIODS:
        if np.array_equal(periods, ranks):
            return frames, None, []
        if (np.diff(periods) > 1).any():
            absent = count(int(periods[-1]) - len(np.unique(periods)), "period")
            notices.append(f"No unit has a row in {absent} of {name}. Lags and trend() count those too.")
        if (np.diff(periods) == 0).any():
            notices.append(f"The units have different dates in {name}. Lags count each unit's own periods.")
        frames = frames.map(partial(_with_periods_renumbered, periods))
    else:
        calendar, steps = None, np.diff(clock)
        skipped = steps_within_units(frames, ranks) if counts_periods(spec) else None
        if skipped and (usual_step(skipped) > 1 or steps.max() > UNEVEN * steps.min()):
            notices.append(
                f"The steps of {name} are uneven, or differ between units. Lags count the distinct times of the whole "
                f"file. If that is not meant, give {option('time')} a column that numbers the periods."
            )
    return frames, calendar, [Notice("uneven-time", text) for text in notices if counts_periods(spec)]


def _with_periods_renumbered(periods: Floats, frame: Frame) -> Frame:
    ranks = frame.columns[PERIOD]
    new = np.append(np.nan, periods)[np.nan_to_num(ranks).astype(int)]
    return frame.with_columns({PERIOD: new, KEY: frame.columns[KEY] - ranks + new})


def counts_periods(spec: ModelSpec) -> bool:
    """Whether the model has a lag or a trend, to which rows matter that the mask drops."""
    return any(field.lag or field == PERIOD for field in spec.all_fields)


def distinct_times(frames: Dataset[Frame], time: Field) -> Floats:
    """In rising order."""
    times: Floats = frames.run(scan(lambda frame: np.unique(frame.columns[time]), np.union1d), "Counting periods")
    return times[~np.isnan(times)]


def with_panel_keys(
    frames: Dataset[Frame], unit: Field, units: LabelIndex, periods_of: Callable[[Frame], Floats]
) -> Dataset[Frame]:
    """The index gains the units that it lacks, in order of first appearance."""

    def add_keys(frame: Frame, codes: Codes) -> tuple[Frame, None]:
        periods = periods_of(frame)
        return frame.with_columns({PERIOD: periods, KEY: panel_keys(codes, periods)}), None

    label = "Finding units"
    codes = [
        held(frames.runner, [coded(units, labels)], label)[0]
        for labels in frames.stream(lambda frame: frame.columns[unit], label)
    ]
    return kept(frames, codes, add_keys, label)[0]


def panel_keys(units: Codes, periods: Floats) -> Floats:
    """NaN where either is missing."""
    return np.where(units < 0, np.nan, units * (2.0 * MOST_PERIODS + 2) + periods)


def periods_among(times: Floats, time: Field | None, frame: Frame) -> Floats:
    """Each row's place among the distinct times, from 1. Without a time there is one period."""
    if time is None:
        return np.ones(len(frame))
    return np.where(np.isnan(own := frame.columns[time]), np.nan, np.searchsorted(times, own) + 1.0)


def refuse_repeats(frames: Dataset[Frame], unit: Field, time: Field) -> None:
    """The frames are in order of their keys."""
    if pair := first_repeat(frames, KEY):
        name, when = (pair.columns[field][0].as_py() for field in (unit, Field(time.name, Role.LABEL)))
        raise UserError(
            f"Rows {pair.rows[0]} and {pair.rows[1]} both have {unit.name} {name} and {time.name} {when}. "
            f"A unit may have each time once. Remove one row, or choose among them with {option('where')}."
        )


def _keys_within(series: Series, frame: Frame) -> Frame:
    return frame.with_columns({KEY: np.where(belongs(series, frame), frame.columns[KEY], np.nan)})
