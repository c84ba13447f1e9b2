"""One model for each run of used rows, in time order. The last run ends at the last row."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from regdiag.design.row_index import counts_periods
from regdiag.design.sample import Sample, rows_at, sample_of
from regdiag.engine.dataset import Dataset
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.stacked import RunFactors, alike_in_size, columns_of, factor_groups, factor_runs
from regdiag.formatting import count
from regdiag.language.syntax import ColumnRef, Date, Number, Operation
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame, Kind, Role

_LEAST_ROWS_MOVED = 256  # by the windows that share one set of running sums
_MOST_WINDOWS_AT_ONCE = 2_048
_MOST_ROWS_FOR_HC3 = 20_000_000  # summed over the windows. The errors need every row of each, as no update gives them


class Windows:
    def __init__(self, whole: Sample, size: int, step: int, *, expanding: bool) -> None:
        if whole.n < size:
            raise UserError(f"{option('window', size)} is more than the {count(whole.n, 'row')} used.")
        self.whole, self._step, self._is_expanding = whole, step, expanding
        stops = np.arange(size + (whole.n - size) % step, whole.n + 1, step)
        self.starts = np.zeros_like(stops) if expanding else stops - size
        self.sizes = stops - self.starts

    def ends(self) -> list[tuple[str, str, float, float]]:
        """The first and last time of each, as printed and as numbers."""
        time = self._time
        first, last = (self.whole.run(rows_at(self.starts + shift)).frame for shift in (0, self.sizes - 1))
        labels = (frame.columns[Field(time.name, Role.LABEL)].to_pylist() for frame in (first, last))
        return list(zip(*labels, first.columns[time].tolist(), last.columns[time].tolist(), strict=True))

    def row_numbers(self, places: Floats, chosen: Ints) -> Ints:
        """For each of the chosen windows, the number of the row at its place."""
        return self.whole.run(rows_at(self.starts[chosen] + places[chosen].astype(int))).frame.rows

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
        return bool(width < self.sizes[0] and 8 * 16 * width * self.sizes[-1] < self.whole.blocks.runner.memory)

    def factored(self, choice: CovarianceChoice) -> Iterator[RunFactors]:
        """In one pass, holding only the rows of a few neighbouring windows."""
        design, size, step = self.whole.design, int(self.sizes[-1]), self._step
        at_once = max(1, min(_MOST_WINDOWS_AT_ONCE, max(size, _LEAST_ROWS_MOVED) // step))
        wants_hc3 = int(self.sizes.sum()) <= _MOST_ROWS_FOR_HC3
        blocks = self.whole.blocks.stream(partial(columns_of, design), "Fitting windows")
        if self._is_expanding:
            yield from self._expanding(np.hstack(list(blocks)), choice, wants_hc3=wants_hc3)
            return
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
            yield factor_runs(columns, starts - before, self.sizes[: len(starts)], choice, wants_hc3=wants_hc3)

    def _expanding(self, columns: Floats, choice: CovarianceChoice, *, wants_hc3: bool) -> Iterator[RunFactors]:
        if choice.is_robust or wants_hc3:
            for alike in alike_in_size(self.sizes.tolist(), len(columns), choice):
                yield factor_groups(columns, self.starts[alike], self.sizes[alike], choice)
            return
        # Each batch has its own origin and basis, so that the early windows keep their digits.
        for first in range(0, len(self.sizes), _MOST_WINDOWS_AT_ONCE):
            sizes = self.sizes[first : first + _MOST_WINDOWS_AT_ONCE]
            yield factor_runs(columns[:, : sizes[-1]], np.zeros_like(sizes), sizes, choice, wants_hc3=False)

    @property
    def _time(self) -> Field:
        time = self.whole.design.spec.time
        assert time, "windows need a time"
        return time


def _between(time: Field, first: float, last: float, frame: Frame) -> Frame:
    return frame[np.flatnonzero((frame.columns[time] >= first) & (frame.columns[time] <= last))]
