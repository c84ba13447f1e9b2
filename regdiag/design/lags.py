"""Periods and lagged columns, for rows that are in order of unit and time. A single series is a panel of one."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from regdiag.engine.dataset import Dataset
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import Node, Operation, fields_in
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.arrow import from_numpy
from regdiag.sources.frame import PERIOD, Field, Frame, Role

MOST_PERIODS = 50_000_000  # leaves the keys of 90 million units exact

# Names in a header are trimmed, so these are never among them.
KEY = Field(" key", Role.NUMBER)
"""The period, plus a multiple of more than twice MOST_PERIODS for each unit. It rises from row to row."""
AGE = Field(" age", Role.NUMBER)
"""The periods since the unit's first row."""

Series: TypeAlias = Sequence[Node]
"""The conditions that pick one series, or one panel, out of a long file. Without any, all the rows belong."""


def series_picked_by(where: Node) -> Series:
    """The parts of a filter that can be decided before periods are counted."""
    if not any(field.lag or field == PERIOD for field in fields_in(where)):
        return [where]
    if isinstance(where, Operation) and set(where.operators) == {"&"}:
        return [part for operand in where.operands for part in series_picked_by(operand)]
    return []


def belongs(series: Series, frame: Frame) -> Bools:
    """Which rows the conditions pick."""
    picks = [evaluate(part, Scope(frame)) == 1 for part in series]
    return np.asarray(np.logical_and.reduce([np.ones(len(frame), bool), *picks]))


def rows_of(series: Series, frame: Frame) -> Frame:
    """The rows that the conditions pick."""
    return frame[np.flatnonzero(belongs(series, frame))] if series else frame


def keyed(frame: Frame) -> Frame:
    """The rows that have a place in the order."""
    lacks = np.isnan(frame.columns[KEY])
    return frame[np.flatnonzero(~lacks)] if lacks.any() else frame


def with_periods(frames: Dataset[Frame], time: Field, series: Series = ()) -> Dataset[Frame]:
    """Number the rows of a single series. Those outside it, or without a time, have no period."""

    def counts(frame: Frame) -> Bools:
        return np.asarray(belongs(series, frame) & ~np.isnan(frame.columns[time]))

    def number(before: int, frame: Frame) -> list[Frame]:
        counted = counts(frame)
        if counted.all():
            periods = np.arange(before + 1.0, before + len(frame) + 1)
        else:
            periods = np.where(counted, before + np.cumsum(counted), np.nan)
        return [frame.with_columns({PERIOD: periods, KEY: periods})]

    sizes = list(frames.stream(lambda frame: int(counts(frame).sum()), "Counting periods"))
    return frames.expand_each(partial(number, before) for before in accumulate(sizes[:-1], initial=0))


def with_lags(frames: Dataset[Frame], lagged: Sequence[Field]) -> Dataset[Frame]:
    """A lag is missing where the unit has no row that many periods back."""
    sources = [KEY, PERIOD, *dict.fromkeys(field._replace(lag=0) for field in lagged)]
    tail = partial(last_rows, sources, max(field.lag for field in lagged))
    steps: list[Callable[[Frame], list[Frame]]] = []
    before = None
    for last in frames.stream(tail, "Taking lags"):
        before = last[:0] if before is None else before
        steps.append(partial(_add_lags, lagged, before))
        before = tail(Frame.joined([before, last]))
    return frames.expand_each(steps)


def last_rows(fields: Sequence[Field], depth: int, frame: Frame) -> Frame:
    """What later rows need of these: the last `depth`, and the first of the last unit, which gives their age."""
    frame = keyed(Frame({field: frame.columns[field] for field in fields}, frame.rows))
    keys, periods = frame.columns[KEY], frame.columns[PERIOD]
    first = np.searchsorted(keys, keys[-1:] - periods[-1:])
    return frame[np.union1d(first, np.arange(max(0, len(frame) - depth), len(frame)))]


def places_back(known: Floats, keys: Floats, periods: Floats, lag: int) -> Ints:
    """Where among the known keys, which rise, each row's lag is to be found, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    wanted = np.where(periods - lag > -MOST_PERIODS, keys - lag, np.nan)
    # Most lags are just that many rows back, which saves the search.
    places = (np.arange(len(known) - len(keys), len(known)) - lag).clip(0)
    missed = np.flatnonzero(known[places] != wanted)
    places[missed] = np.searchsorted(known, wanted[missed]).clip(max=len(known) - 1)
    return np.where(known[places] == wanted, places, -1)


def taken(column: Any, places: Ints) -> Any:
    """The column at these places, and missing at -1."""
    if isinstance(column, np.ndarray):
        return np.append(column, np.nan)[places]
    return column.take(from_numpy(places, places < 0))


def _add_lags(lagged: Sequence[Field], before: Frame, frame: Frame) -> list[Frame]:
    keys, periods = frame.columns[KEY], frame.columns[PERIOD]
    known = Frame.joined([before, keyed(Frame({field: frame.columns[field] for field in before.columns}, frame.rows))])
    known_keys = known.columns[KEY]
    places = {lag: places_back(known_keys, keys, periods, lag) for lag in {field.lag for field in lagged}}
    columns = {field: taken(known.columns[field._replace(lag=0)], places[field.lag]) for field in lagged}
    firsts = np.append(known_keys, np.nan)[np.searchsorted(known_keys, keys - periods)]
    return [frame.with_columns(columns | {AGE: keys - firsts})]
