"""The rows of the next periods, for a model that needs nothing but its lags and the calendar."""

import re

import numpy as np

from regdiag.design.keeping import held
from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.runner import Runner
from regdiag.errors import LimitError, UserError
from regdiag.formatting import agree, listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, from_numpy, texts
from regdiag.prediction.history import KEEP_HISTORY, History
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.recursion import MOST_ROWS, MOST_STEPS
from regdiag.prediction.schedule import Schedule
from regdiag.prediction.time_labels import in_utc, in_zone, labels_after
from regdiag.report import Notice
from regdiag.sources.cells.typed_times import ZONE
from regdiag.sources.frame import PERIOD, ColumnType, Field, Frame, Kind, Loaded, Role

_STEP_NAMES = {"weekdays": "weekday", "months": "calendar month"}


def rows_ahead(predictor: Predictor, count: int, runner: Runner) -> Loaded:
    """`count` periods after the last row used; in a panel, for each unit."""
    spec, history = predictor.design.spec, predictor.history
    if history is None or spec.time is None or spec.dates is None:
        raise UserError(
            f"{option('ahead')} needs to know where the fitted rows end, and this saved fit does not say. "
            f"Fit it again with {option('time', spec.model_text.time, placeholder='COLUMN')}."
        )
    if count > MOST_STEPS:
        raise LimitError(f"{option('ahead')} takes at most {MOST_STEPS:,} periods.")
    if history.tail is None:
        raise UserError(f"{option('ahead')} needs each unit's last values. {KEEP_HISTORY}")
    time, time_kind = spec.time, predictor.design.codebook.types[spec.time].kind
    times, dates, labels = _times_ahead(history, count, time_kind)
    columns = {time: times, spec.dates: dates, Field(time.name, Role.LABEL): texts(labels)}
    kinds = [time_kind, Kind.DATE if history.are_dates else Kind.NUMBER, Kind.TEXT]
    frame = Frame(columns, np.arange(1, count + 1))
    if (unit := spec.unit) and (units := _units(predictor, history, unit)) is not None:
        if len(units) * count > MOST_ROWS:
            raise LimitError(
                f"{len(units):,} units for {count:,} periods are more than the limit of {MOST_ROWS:,} rows."
            )
        which, period = np.divmod(np.arange(len(units) * count), count)
        labelled = [field for field in predictor.mean_fields if field.name == unit.name and not field.lag]
        fields = dict.fromkeys([unit, *(field for field in labelled if predictor.kind_of(field) is Kind.TEXT)])
        columns = dict(frame[period].columns) | dict.fromkeys(fields, units.take(from_numpy(which)))
        frame = Frame(columns, np.arange(1, len(which) + 1))
        kinds += [Kind.TEXT] * len(fields)
    _require_known(predictor, frame, count)
    types = {field: ColumnType(kind) for field, kind in zip(frame.columns, kinds, strict=True)}
    frames: Dataset[Frame] = Dataset(runner, [Part(held(runner, [frame], "Forecasting")[0])])
    return Loaded(frames, types, len(frame), [] if history.is_even else [_uneven(history, time)])


def _units(predictor: Predictor, history: History, unit: Field) -> Texts | None:
    """Those that have the last period, or without lags those that have an effect. None if units do not matter."""
    if unit in (last := history.last_rows).columns:
        return last[np.flatnonzero(last.columns[PERIOD] == history.periods)].columns[unit].drop_null()
    return next((term.labels for term in predictor.design.effects if term.columns == (unit,)), None)


def _require_known(predictor: Predictor, frame: Frame, count: int) -> None:
    own, time = predictor.response_column, predictor.design.spec.model_text.time
    if any(field.name == time for field in predictor.effect_fields):
        raise UserError(
            f"{option('ahead')} cannot forecast with absorbed effects of {time}, which later periods do not have. "
            "Try trend() in their place."
        )
    unknown = [
        field
        for field in (*predictor.mean_fields, *predictor.effect_fields)
        if field._replace(lag=0) not in (PERIOD, *frame.columns)
        and field.lag < count
        and not (own and field.name == own.name)
    ]
    if names := list(dict.fromkeys(field.name for field in unknown)):
        reach = min(field.lag for field in unknown)
        fewer = f", or forecast with {option('ahead', reach)}" if reach else ""
        raise UserError(
            f"{option('ahead', count)} needs the future values of {listing(names, limit=12)}. "
            f"Give {agree(len(names), 'it', 'them')} with the times in {option('new', placeholder='FILE')}{fewer}."
        )


def _times_ahead(history: History, count: int, time_kind: Kind) -> tuple[Floats, Floats, list[str]]:
    """As a formula reads them, on their own calendar and clock, and by name."""
    times = dates = history.schedule.next_times(count)
    if history.zone:
        times = times if history.is_in_utc else in_utc(dates, history.zone)
        local, labels = in_zone(times, history.zone)
        dates = local if history.is_in_utc else dates
        if (dates % 1).any():
            is_offset = history.zone[0] in "+-" and re.search(ZONE, history.last_label)
            whole = [label if ":" in label else f"{label} 00:00:00" for label in labels]
            return times, dates, [label + history.zone if is_offset else label for label in whole]
    elif history.are_dates and time_kind is Kind.NUMBER:
        times = Schedule.of(history.recent_times, are_dates=False).next_times(count)
    if not history.are_dates or history.last_label == f"{history.recent_times[-1]:.15g}":
        return times, dates, [f"{time:.15g}" for time in times]
    by_months = history.schedule.unit == "months"
    return times, dates, labels_after(history.last_label, history.recent[-1], dates, by_months=by_months)


def _uneven(history: History, time: Field) -> Notice:
    schedule = history.schedule
    step = f"{schedule.step:g} × {_STEP_NAMES[schedule.unit]}" if schedule.unit != "plain" else f"{schedule.step:g}"
    days = " days" if schedule.unit == "plain" and history.are_dates else ""
    message = (
        f"The steps of {time.name} are uneven. The times ahead go by the usual one: {step.removeprefix('1 × ')}{days}."
    )
    return Notice("uneven-time", message)
