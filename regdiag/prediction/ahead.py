"""The rows of the next periods, for a model that needs nothing but its lags and the calendar."""

import re

import numpy as np

from regdiag.design.keeping import held
from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.runner import Runner
from regdiag.errors import LimitError, UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, from_numpy, texts
from regdiag.phrasing import agree, listing
from regdiag.prediction.history import History
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.recursion import MOST_ROWS, MOST_STEPS
from regdiag.prediction.schedule import Schedule
from regdiag.report import Notice
from regdiag.sources.frame import PERIOD, ColumnType, Field, Frame, Kind, Loaded, Role

_STEP_NAMES = {"weekdays": "weekday", "months": "calendar month", "month ends": "calendar month"}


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
    time, clock = spec.time, history.schedule.next_times(count)
    time_kind = predictor.design.codebook.types[time].kind
    times = clock + (history.recent_times[-1] - history.recent[-1])
    if history.are_dates and time_kind is Kind.NUMBER:
        times = Schedule.of(history.recent_times, are_dates=False).next_times(count)
    columns = {time: times, spec.dates: clock, Field(time.name, Role.LABEL): texts(_labels(history, clock, times))}
    kinds = [time_kind, Kind.DATE if history.are_dates else Kind.NUMBER, Kind.TEXT]
    frame = Frame(columns, np.arange(1, count + 1))
    if (unit := spec.unit) and (units := _units(predictor, history, unit)) is not None:
        if len(units) * count > MOST_ROWS:
            raise LimitError(
                f"{len(units):,} units for {count:,} periods are more than the limit of {MOST_ROWS:,} rows."
            )
        which, period = np.divmod(np.arange(len(units) * count), count)
        labelled = [each for each in predictor.mean_fields if each.name == unit.name and not each.lag]
        fields = dict.fromkeys([unit, *(each for each in labelled if predictor.kind_of(each) is Kind.TEXT)])
        columns = frame[period].columns | dict.fromkeys(fields, units.take(from_numpy(which)))
        frame = Frame(columns, np.arange(1, len(which) + 1))
        kinds += [Kind.TEXT] * len(fields)
    _require_known(predictor, frame, count)
    types = {field: ColumnType(kind) for field, kind in zip(frame.columns, kinds, strict=True)}
    frames: Dataset[Frame] = Dataset(runner, [Part(held(runner, [frame], "Forecasting")[0])])
    return Loaded(frames, types, len(frame), [] if history.is_even else [_uneven(history, time)])


def _units(predictor: Predictor, history: History, unit: Field) -> Texts | None:
    """Those that have the last period, or without lags those that have an effect. None if units do not matter."""
    if unit in history.tail.columns:
        return history.tail[np.flatnonzero(history.tail.columns[PERIOD] == history.periods)].columns[unit].drop_null()
    return next((each.labels for each in predictor.design.effects if each.columns == (unit,)), None)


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


def _labels(history: History, clock: Floats, times: Floats) -> list[str]:
    """Written like the last fitted time, where that is simple."""
    if not history.are_dates or history.last_label == f"{history.recent_times[-1]:.15g}":
        return [f"{time:.15g}" for time in times]
    moments = np.round(clock * 86_400_000).astype(np.int64).astype("datetime64[ms]")
    if (clock % 1).any():
        return [str(moment).replace("T", " ").removesuffix(".000") for moment in moments]
    months = moments.astype("datetime64[M]")
    if re.fullmatch(r"\d{4}[- ]?[Qq]\d", history.last_label):
        return [f"{1970 + month // 12}Q{month % 12 // 3 + 1}" for month in months.astype(int)]
    if history.last_label.isdigit() and len(history.last_label) == 4:
        return list(map(str, moments.astype("datetime64[Y]")))
    names_month = history.schedule.unit == "months" and len(re.findall(r"\d+", history.last_label)) < 3
    return list(map(str, months if names_month and (months == moments).all() else moments.astype("datetime64[D]")))


def _uneven(history: History, time: Field) -> Notice:
    schedule = history.schedule
    step = f"{schedule.step:g} × {_STEP_NAMES[schedule.unit]}" if schedule.unit != "plain" else f"{schedule.step:g}"
    days = " days" if schedule.unit == "plain" and history.are_dates else ""
    message = (
        f"The steps of {time.name} are uneven. The times ahead go by the usual one: {step.removeprefix('1 × ')}{days}."
    )
    return Notice("uneven-time", message)
