"""Lagged columns, for rows that are in time order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from regdiag.engine.dataset import Dataset
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import Node, Operation, fields_in
from regdiag.numerics.arrays import Ints
from regdiag.numerics.arrow import from_numpy
from regdiag.sources.frame import Field, Frame

Series: TypeAlias = Sequence[Node]
"""The conditions that pick one series out of a long file. Without any, all the rows are one series."""


def series_picked_by(where: Node) -> Series:
    """The parts of a filter that can be decided before any lag is taken."""
    if not any(field.lag for field in fields_in(where)):
        return [where]
    if isinstance(where, Operation) and set(where.operators) == {"&"}:
        return [part for operand in where.operands for part in series_picked_by(operand)]
    return []


def rows_of(series: Series, frame: Frame) -> Frame:
    """The rows of the frame that belong to the series."""
    return frame[_places(series, frame)] if series else frame


def with_lags(frames: Dataset[Frame], lagged: Sequence[Field], n: int, series: Series = ()) -> Dataset[Frame]:
    """The frames with the lagged columns, which are missing in rows outside the series."""
    depth = min(n, max(field.lag for field in lagged))
    sources = list(dict.fromkeys(field._replace(lag=0) for field in lagged))

    def tail(frame: Frame) -> Frame:
        wanted = Frame({field: frame.columns[field] for field in sources}, frame.rows)
        return wanted[np.arange(max(0, len(frame) - depth), len(frame))]

    steps: list[Callable[[Frame], list[Frame]]] = []
    before = None
    for last in frames.stream(lambda frame: tail(rows_of(series, frame)), "Taking lags"):
        before = last[:0] if before is None else before
        steps.append(
            partial(_add_lags_within, series, lagged, before) if series else partial(_add_lags, lagged, before)
        )
        before = tail(Frame.joined([before, last]))
    return frames.expand_each(steps)


def _add_lags(lagged: Sequence[Field], before: Frame, frame: Frame) -> list[Frame]:
    columns = dict(frame.columns)
    for field in lagged:
        source = field._replace(lag=0)
        earlier = before.columns[source][max(0, len(before) - field.lag) :]
        unknown = min(len(frame), field.lag - len(earlier))
        if isinstance(earlier, np.ndarray):
            shifted = np.concatenate([np.full(unknown, np.nan), earlier, columns[source]])
        else:
            shifted = pa.concat_arrays([pa.nulls(unknown, earlier.type), earlier, columns[source]])
        columns[field] = shifted[: len(frame)]
    return [Frame(columns, frame.rows)]


def _add_lags_within(series: Series, lagged: Sequence[Field], before: Frame, frame: Frame) -> list[Frame]:
    places = _places(series, frame)
    (picked,) = _add_lags(lagged, before, frame[places])
    sources = np.full(len(frame), -1)
    sources[places] = np.arange(len(places))
    columns = dict(frame.columns)
    for field in lagged:
        if isinstance(column := picked.columns[field], np.ndarray):
            columns[field] = np.append(column, np.nan)[sources]
        else:
            columns[field] = column.take(from_numpy(sources, sources < 0))
    return [Frame(columns, frame.rows)]


def _places(series: Series, frame: Frame) -> Ints:
    return np.flatnonzero(np.logical_and.reduce([evaluate(part, Scope(frame)) == 1 for part in series]))
