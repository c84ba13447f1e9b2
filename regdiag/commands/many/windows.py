"""One model for each run of so many used rows, in time order. The last run ends at the last row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regdiag.design.row_index import counts_periods
from regdiag.design.sample import Sample, rows_at, sample_of
from regdiag.engine.dataset import Dataset
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.stacked import RunFactors, columns_of, factor_runs
from regdiag.language.syntax import ColumnRef, Date, Number, Operation
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.phrasing import count
from regdiag.sources.frame import Field, Frame, Kind, Role

_LEAST_ROWS_MOVED = 256  # by the windows that share one set of running sums
_MOST_WINDOWS_AT_ONCE = 2_048
_MOST_ROWS_FOR_HC3 = 20_000_000  # summed over the windows. The errors need every row of each, as no update gives them


class Windows:
    def __init__(self, whole: Sample, size: int, step: int) -> None:
        if whole.n < size:
            raise UserError(f"{option('window', size)} is more than the {count(whole.n, 'row')} used.")
        self.whole, self.size, self._step = whole, size, step
        self.starts = range((whole.n - size) % step, whole.n - size + 1, step)

    def ends(self) -> list[tuple[str, str, float, float]]:
        """The first and last time of each, as printed and as numbers."""
        time = self._time
        first, last = (self.whole.run(rows_at(np.array(self.starts) + shift)).frame for shift in (0, self.size - 1))
        labels = (frame.columns[Field(time.name, Role.LABEL)].to_pylist() for frame in (first, last))
        return list(zip(*labels, first.columns[time].tolist(), last.columns[time].tolist(), strict=True))

    def row_numbers(self, places: Floats, chosen: Ints) -> Ints:
        """For each of the chosen windows, the number of the row at its place."""
        return self.whole.run(rows_at(np.array(self.starts)[chosen] + places[chosen].astype(int))).frame.rows

    def data_fields(self, rows_read: int, where: str | None, first: str, last: str) -> dict[str, Any]:
        """The JSON's `data`, in which every row outside the window counts as filtered."""
        return {
            "source": self.whole.source,
            "rows_read": rows_read,
            "rows_used": self.size,
            "dropped": {"filtered": rows_read - self.size, "missing": 0, "zero_weight": 0},
            "missing_by_column": {},
            "where": where,
            "first_time": first,
            "last_time": last,
        }

    def sample(self, first: float, last: float) -> Sample:
        """The rows between these times, whose lags and trend still count from the rows before."""
        whole, time = self.whole, self._time
        spec = whole.design.spec
        moment = Date if whole.loaded.types[time].kind is Kind.DATE else Number
        column = ColumnRef(time.name, time)
        bounds = [Operation("", (sign,), (column, moment("", at))) for sign, at in ((">=", first), ("<=", last))]
        conditions = (*filter(None, [spec.where]), *bounds)
        spec = replace(spec, where=Operation("", ("&",) * (len(conditions) - 1), conditions))
        frames: Dataset[Frame] = whole.history
        if not counts_periods(spec):
            frames = frames.map(partial(_between, time, first, last))
        sample = sample_of(
            spec, replace(whole.loaded, frames=frames), whole.source, whole.chunk_rows, refuses_codes=False
        )
        return replace(sample, warnings=[])

    def fits_in_memory(self) -> bool:
        """Whether two windows' rows can be held, with the copies that factoring them makes."""
        width = self.whole.design.model.layout.width + 1
        return width < self.size and 8 * 16 * width * self.size < self.whole.blocks.runner.memory

    def factored(self, choice: CovarianceChoice) -> Iterator[RunFactors]:
        """In one pass, holding only the rows of a few neighbouring windows."""
        design, size, step = self.whole.design, self.size, self._step
        at_once = max(1, min(_MOST_WINDOWS_AT_ONCE, max(size, _LEAST_ROWS_MOVED) // step))
        wants_hc3 = len(self.starts) * size <= _MOST_ROWS_FOR_HC3
        blocks = self.whole.blocks.stream(partial(columns_of, design), "Fitting windows")
        held, before = next(blocks), 0
        for place in range(0, len(self.starts), at_once):
            starts = self.starts[place : place + at_once]
            pieces, through = [held], before + held.shape[1]
            while through < starts[-1] + size:
                if through <= starts[0]:
                    pieces, before = [], through
                pieces.append(next(blocks))
                through += pieces[-1].shape[1]
            held = (np.hstack(pieces) if len(pieces) > 1 else pieces[0])[:, starts[0] - before :]
            before = starts[0]
            columns = held[:, : starts[-1] + size - before]
            yield factor_runs(columns, size, step, choice, wants_hc3=wants_hc3)

    @property
    def _time(self) -> Field:
        time = self.whole.design.spec.time
        assert time, "windows need a time"
        return time


def _between(time: Field, first: float, last: float, frame: Frame) -> Frame:
    return frame[np.flatnonzero((frame.columns[time] >= first) & (frame.columns[time] <= last))]
