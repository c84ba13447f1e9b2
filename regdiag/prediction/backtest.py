"""How well a fit forecast rows that it had not seen, in one pass over them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import total
from regdiag.numerics.arrays import Floats, Ints
from regdiag.prediction.forecast_errors import ForecastErrors, OneStepAhead, forecast_errors
from regdiag.prediction.history import clock_of
from regdiag.prediction.predictor import Predictor

_MOST_ROWS_KEPT = 200_000
_MOST_CELLS_KEPT = 4_000_000


@dataclass
class _Moments:
    """Merged as by Chan, Golub and LeVeque, so that a large mean costs no digits."""

    n: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, values: Floats) -> None:
        n, gap = self.n + len(values), float(values.mean()) - self.mean
        self.squares += float(values.var()) * len(values) + gap**2 * self.n * len(values) / n
        self.n, self.mean = n, self.mean + gap * len(values) / n


@dataclass
class Backtest:
    """Sums over all the new rows, and an even sample of them."""

    predictor: Predictor
    multipliers: tuple[float, float]
    """Of the forecast's standard error, for its lower and upper limit."""
    errors: _Moments = field(default_factory=_Moments)
    observed: _Moments = field(default_factory=_Moments)
    absolute_errors: float = 0.0
    below: int = 0
    above: int = 0
    extrapolated: int = 0
    transitions: Ints = field(default_factory=lambda: np.zeros((2, 2), np.int64))
    """How often a hit or a miss, by row, is followed by a hit or a miss, by column."""
    gradient_sum: Floats | float = 0.0
    gram: Floats | float = 0.0
    """Of the gradients and last the error, each row divided by the standard deviation of its own error."""
    left_out: Counter[str] = field(default_factory=Counter)
    ends: list[tuple[float, str]] = field(default_factory=list)
    """The first and last time, each with its label, if the rows have times."""
    _kept: list[ForecastErrors] = field(default_factory=list)
    _last: ForecastErrors | None = None

    @property
    def n(self) -> int:
        return self.errors.n

    @property
    def sample(self) -> ForecastErrors:
        """All the rows, unless they are very many."""
        return ForecastErrors.joined(self._kept)

    @property
    def has_intervals(self) -> bool:
        return not self.predictor.design.spec.model_text.family

    def summary(self) -> dict[str, float | None]:
        """The `backtest` field of the report."""
        squares = self.errors.squares + self.n * self.errors.mean**2
        figures: dict[str, float | None] = {
            "n": self.n,
            "mean_error": self.errors.mean,
            "rmse": math.sqrt(squares / self.n),
            "mae": self.absolute_errors / self.n,
            "r_squared": 1 - squares / self.observed.squares if self.observed.squares > 0 else None,
        }
        if self.predictor.design.spec.model_text.is_binary:
            figures |= {"auc": _area_under_curve(self.sample), "brier": squares / self.n}
        elif self.has_intervals:
            figures |= {"coverage": 1 - (self.below + self.above) / self.n, "below": self.below, "above": self.above}
        else:
            figures |= dict.fromkeys(["coverage", "below", "above"])
        return figures | {"extrapolated": self.extrapolated}

    def add(self, rows: ForecastErrors, every: int) -> None:
        """Count the next rows, and keep one in `every`."""
        self._kept.append(rows[np.arange(-self.n % every, len(rows), every)])
        self.errors.add(rows.errors)
        self.observed.add(rows.observed)
        self.absolute_errors += float(np.abs(rows.errors).sum())
        self.extrapolated += int(rows.extrapolated.sum())
        self.gradient_sum = self.gradient_sum + rows.gradients.sum(axis=0)
        if not self.has_intervals:
            return
        scaled = np.column_stack([rows.gradients, rows.errors]) / np.sqrt(rows.error_variances)[:, None]
        self.gram = self.gram + scaled.T @ scaled
        linked = ForecastErrors.joined([self._last or rows[:1], rows])
        low, high = (each * linked.std_errors for each in self.multipliers)
        below, above = linked.errors < low, linked.errors > high
        self.below, self.above = self.below + int(below[1:].sum()), self.above + int(above[1:].sum())
        misses = (below | above).astype(int)
        self.transitions += np.bincount((2 * misses[:-1] + misses[1:])[linked.follows], minlength=4).reshape(2, 2)
        self._last = rows[-1:]


def rows_before_and_after(predictor: Predictor, blocks: Dataset[Block]) -> tuple[int, int]:
    """How many rows are no later than the last fitted one, and how many are later. Zeros where that is unknown."""
    history, clock = predictor.history, clock_of(predictor.design, predictor.history)
    if history is None or clock is None:
        return 0, 0
    last = history.recent[-1]

    def counts(block: Block) -> Ints:
        times = block.frame.columns.get(clock, np.empty(0))
        return np.array([(times <= last).sum(), (times > last).sum()])

    before, after = blocks.run(total(counts), "Backtesting").tolist()
    return before, after


def run_backtest(
    predictor: Predictor, blocks: Dataset[Block], rows: int, level: float, *, empirical: bool, only_later: bool
) -> Backtest:
    """The blocks are in order of unit and time, and at most this many of their rows are checked.

    With `only_later`, those that are no later than the last fitted row serve only to give lags.
    """
    backtest, one_step = Backtest(predictor, predictor.multipliers(level, empirical)), OneStepAhead(predictor)
    every = math.ceil(rows / min(_MOST_ROWS_KEPT, _MOST_CELLS_KEPT // (len(predictor.basis.kept) + 1)))
    after = float(predictor.history.recent[-1]) if only_later and predictor.history else None
    for errors, left_out, ends in blocks.stream(partial(forecast_errors, predictor, level, after), "Backtesting"):
        backtest.left_out.update(left_out)
        if ends:
            backtest.ends = [min(backtest.ends + ends), max(backtest.ends + ends)]
        if len(errors):
            backtest.add(one_step(errors), every)
    return backtest


def _area_under_curve(rows: ForecastErrors) -> float | None:
    """The chance that an event had a higher probability than a non-event. Ties count half."""
    chances = np.round(rows.observed - rows.errors, 14)  # the subtraction must not split ties
    events, others = chances[rows.observed == 1], np.sort(chances[rows.observed == 0])
    if not (len(events) and len(others)):
        return None
    beaten = np.searchsorted(others, events, "left") + np.searchsorted(others, events, "right")
    return float(beaten.mean() / (2 * len(others)))
