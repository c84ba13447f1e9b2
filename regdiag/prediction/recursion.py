"""Dynamic forecasts: a lagged response that the new rows do not give is replaced by its own forecast.

Each forecast's error is carried along, to first order, as a gradient g in the coefficients and as weights ψ on the
errors since the last known response.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.lags import KEY, keyed, places_back
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import scan, total
from regdiag.errors import LimitError
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.responses import is_logged, slope_of_column, solved
from regdiag.prediction.scales import ERROR_VARIANCE, LEVEL_VARIANCE, MEAN_VARIANCE
from regdiag.sources.frame import PERIOD, Field, Frame, Role

MOST_STEPS = 10_000
MOST_ROWS = 1_000_000

OBSERVED = Field(" observed", Role.NUMBER)
"""The response, in rows whose own columns `without_later_responses` has hidden."""


def without_later_responses(frames: Dataset[Frame], predictor: Predictor) -> Dataset[Frame]:
    """Rows with their actual lags become those of a forecast that is made at the end of the fit."""
    column, history, design = predictor.response_column, predictor.history, predictor.design
    if not (column and history):
        return frames
    lags = [
        field for field in (*predictor.mean_fields, *predictor.level_fields, *predictor.variance_fields) if field.lag
    ]
    lagged = list(dict.fromkeys(field for field in lags if field.name == column.name))

    def hidden(frame: Frame) -> Frame:
        frame = keyed(frame)
        with np.errstate(all="ignore"):
            observed = design.model.response(Block(frame, frame.rows, design.codebook.learnt))
        horizons = frame.columns[PERIOD] - history.periods
        known = {field: np.where(horizons > field.lag, np.nan, frame.columns[field]) for field in (column, *lagged)}
        return frame.with_columns(known | {OBSERVED: observed})

    return with_forecast_lags(frames.map(hidden), predictor, column, lagged)


def with_forecast_lags(
    frames: Dataset[Frame], predictor: Predictor, column: Field, lagged: Sequence[Field]
) -> Dataset[Frame]:
    """The frames are in order of their keys. `lagged` are the lags of the column that the response is made of."""

    def lacks_lag(frame: Frame) -> Bools:
        return np.asarray(np.logical_or.reduce([np.isnan(frame.columns[field]) for field in lagged]))

    def open_rows(frame: Frame) -> list[Frame]:
        return [keyed(frame[np.flatnonzero(lacks_lag(frame) | np.isnan(frame.columns[column]))])]

    def counts(frame: Frame) -> Ints:
        return np.array([lacks_lag(frame).sum(), np.isnan(frame.columns[column]).sum()])

    lacking, unknown = frames.run(total(counts), "Forecasting")
    if not (lacking and unknown):
        return frames
    if max(lacking, unknown) > MOST_ROWS:
        raise LimitError(f"More than {MOST_ROWS:,} new rows lack {column.name}. Forecast fewer at a time.")
    rows = Frame.joined(frames.run(scan(open_rows, operator.iadd), "Forecasting"))
    if not len(rows):
        return frames
    with np.errstate(all="ignore"):
        found = _Recursion(predictor, column, lagged, rows).run()
    return frames.map(partial(_merged, rows.columns[KEY], found))


def _merged(keys: Floats, found: Mapping[Field, Floats], frame: Frame) -> Frame:
    places = np.searchsorted(keys, frame.columns[KEY]).clip(max=len(keys) - 1)
    is_found = keys[places] == frame.columns[KEY]
    columns = {field: np.where(is_found, found[field][places], frame.columns.get(field, np.nan)) for field in found}
    return frame.with_columns(columns)


class _Linearised(NamedTuple):
    """One row for each run."""

    gradient: Floats
    psi: Floats


class _Recursion:
    """Rows within a lag of one another form a run. All the runs take their first step together, and so on."""

    def __init__(self, predictor: Predictor, column: Field, lagged: Sequence[Field], rows: Frame) -> None:
        self._predictor, self._column, self._rows, self._lagged = predictor, column, rows, lagged
        self._response = predictor.design.spec.equation.response
        keys, lags = rows.columns[KEY], sorted({field.lag for field in lagged})
        self._depth = lags[-1]
        self._parents = {lag: places_back(keys, keys, rows.columns[PERIOD], lag) for lag in lags}
        self._levels = np.full(len(rows), np.nan)
        self._found = {field: rows.columns[field].copy() for field in lagged}
        self._found |= {field: np.full(len(rows), np.nan) for field in (MEAN_VARIANCE, ERROR_VARIANCE, LEVEL_VARIANCE)}
        self._earlier: dict[int, _Linearised] = {}
        self._shocks = np.zeros((len(rows), 0))

    def run(self) -> dict[Field, Floats]:
        starts = np.flatnonzero(np.diff(self._rows.columns[KEY], prepend=-np.inf) > self._depth)
        lengths = np.diff(starts, append=len(self._rows))
        if lengths.max() > MOST_STEPS:
            raise LimitError(f"A forecast can build on itself for at most {MOST_STEPS:,} periods.")
        starts = starts[np.argsort(-lengths, kind="stable")]  # so that the runs still going are always the first
        for step in range(lengths.max()):
            self._advance(starts[: np.count_nonzero(lengths > step)], step)
            self._earlier.pop(step - self._depth, None)
        return self._found

    def _advance(self, starts: Ints, step: int) -> None:
        predictor, places = self._predictor, starts + step
        frame, fed = self._filled(places)
        block = Block(frame, places, predictor.design.codebook.learnt)
        variances = predictor.error_variances(block)
        scale = np.sqrt(np.where(variances > 0, variances, 1.0))
        centre, level = self._forecast(block)
        slope = slope_of_column(self._response, self._column, centre, scale, block)[:, None]
        own = _Linearised(predictor.coordinates(block), self._own_shocks(places, variances))
        of_response, of_level = (
            _Linearised(*(part.copy() for part in own)),
            _Linearised(*(slope * part for part in own)),
        )
        for lag, is_fed in fed.items():
            by_response, by_level = self._slopes_in_lag(block, lag, np.abs(slope[:, 0]) * scale)
            parent_steps = self._parents[lag][places] - starts
            for parent_step in np.unique(parent_steps[is_fed]):
                runs = np.flatnonzero(is_fed & (parent_steps == parent_step))
                for target, factor in ((of_response, by_response), (of_level, by_level)):
                    for sums, inherited in zip(target, self._earlier[parent_step], strict=True):
                        sums[runs, : inherited.shape[1]] += factor[runs, None] * inherited[runs]
        self._earlier[step] = of_level
        self._levels[places] = np.where(np.isnan(frame.columns[self._column]), level, np.nan)
        self._found[MEAN_VARIANCE][places] = predictor.mean_variances(block, of_response.gradient)
        self._found[ERROR_VARIANCE][places] = (of_response.psi**2).sum(axis=1)
        of_estimates = predictor.covariance.variances(of_level.gradient)
        self._found[LEVEL_VARIANCE][places] = of_estimates + (of_level.psi**2).sum(axis=1)

    def _filled(self, places: Ints) -> tuple[Frame, dict[int, Bools]]:
        """These rows with forecasts for their missing lags, and which rows took one at each lag."""
        fed = {}
        for field in self._lagged:
            parents, values = self._parents[field.lag][places], self._found[field]
            forecasts = np.where(parents < 0, np.nan, self._levels[parents])
            if (is_fed := np.isnan(values[places]) & ~np.isnan(forecasts)).any():
                values[places[is_fed]], fed[field.lag] = forecasts[is_fed], is_fed
        frame = self._rows[places]
        return frame.with_columns({field: self._found[field][places] for field in self._lagged}), fed

    def _forecast(self, block: Block) -> tuple[Floats, Floats]:
        centre = self._predictor.centre(block)
        return centre, solved(self._response, self._column, centre, block)

    def _slopes_in_lag(self, block: Block, lag: int, typical_error: Floats) -> tuple[Floats, Floats]:
        """Of the response's forecast and of the column's, by central differences."""
        fields = [field for field in self._lagged if field.lag == lag]
        values = block.frame.columns[fields[0]]
        step = 1e-5 * (np.abs(values) + (0 if is_logged(self._response, self._column) else typical_error))
        step = np.minimum(step, np.where(typical_error > 0, typical_error / 100, np.inf))

        def moved(to: Floats) -> Floats:
            frame = block.frame.with_columns(dict.fromkeys(fields, to))
            return np.array(self._forecast(Block(frame, block.positions, block.learnt)))

        above, below = values + step, values - step
        by_response, by_level = (moved(above) - moved(below)) / (above - below)
        return by_response, by_level

    def _own_shocks(self, places: Ints, variances: Floats) -> Floats:
        """The weights of a row's own error, which under AR(1) inherits from that of the row before."""
        inherited = np.zeros((len(places), self._shocks.shape[1]))
        if inherited.size and (ar1 := self._predictor.ar1):
            keys = self._rows.columns[KEY]
            inherited = ar1.rho ** (keys[places] - keys[places - 1])[:, None] * self._shocks[: len(places)]
        fresh = np.sqrt(np.maximum(variances - (inherited**2).sum(axis=1), 0))
        self._shocks = np.column_stack([inherited, fresh])
        return self._shocks
