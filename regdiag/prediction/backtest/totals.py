"""A backtest's sums, from one pass over the new rows."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import total
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.probabilities import ForecastTally, Ranking
from regdiag.prediction.backtest.errors import ForecastErrors, OneStepAhead, RowTally, forecast_errors
from regdiag.prediction.history import clock_of
from regdiag.prediction.population import FORECAST, Shift
from regdiag.prediction.predictor import Predictor
from regdiag.traits import Trait

_MOST_ROWS_KEPT = 200_000
_MOST_CELLS_KEPT = 4_000_000
_LEAST_FOR_FIFTHS = 100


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
    tally: RowTally = field(default_factory=RowTally)
    probabilities: ForecastTally | None = None
    """Of a yes-or-no model."""
    errors: _Moments = field(default_factory=_Moments)
    observed: _Moments = field(default_factory=_Moments)
    absolute_errors: float = 0.0
    error_variances: float = 0.0
    below: int = 0
    above: int = 0
    expected_misses: float = 0.0
    extrapolated: int = 0
    transitions: Ints = field(default_factory=lambda: np.zeros((2, 2), np.int64))
    """How often a hit or a miss, by row, is followed by a hit or a miss, by column."""
    gradient_sum: Floats | float = 0.0
    gram: Floats | float = 0.0
    """Of the gradients and last the error, each row divided by the standard deviation of its own error."""
    hits: "Backtest | None" = None
    """For a quantile: the sums of the same rows, each as its side of the forecast."""
    _kept: list[ForecastErrors] = field(default_factory=list)
    _last: ForecastErrors | None = None

    @property
    def n(self) -> int:
        return self.errors.n

    @property
    def judged(self) -> "Backtest":
        """The one whose errors should have a mean of zero."""
        return self.hits or self

    @property
    def misses(self) -> int:
        """The rows outside their intervals, or below their quantiles."""
        return self.below if self.hits else self.below + self.above

    @cached_property
    def sample(self) -> ForecastErrors:
        """All the rows, unless they are very many."""
        return ForecastErrors.joined(self._kept)

    @cached_property
    def ranking(self) -> Ranking:
        assert self.probabilities, "only a yes-or-no model is ranked"
        return self.probabilities.ranking()

    @property
    def events(self) -> tuple[float, float]:
        """The sum of the outcomes, and of their forecasts."""
        if self.probabilities:  # which counts each of a row's trials
            return round(float(self.ranking.events.sum()), 6), float(self.ranking.weights @ self.ranking.probabilities)
        observed = self.n * self.observed.mean
        return round(observed, 6), observed - self.n * self.errors.mean

    def summary(self) -> dict[str, Any]:
        """The `backtest` field of the report, apart from the measures of probabilities."""
        n = self.n or math.nan
        squares = self.errors.squares + n * self.errors.mean**2
        figures: dict[str, Any] = {
            "n": self.n,
            "unscored": self.tally.unscored.total() + self.tally.early.total(),
            "mean_error": self.errors.mean if self.n else None,
            "rmse": math.sqrt(squares / n),
            "mae": self.absolute_errors / n,
            "r_squared": 1 - squares / self.observed.squares if self.observed.squares > 0 else None,
        }
        if self.predictor.has(Trait.LINK):
            figures["observed"], figures["expected"] = self.events
        if tau := self.predictor.forecaster.quantile:
            loss = self.absolute_errors / n / 2 + (tau - 0.5) * self.errors.mean
            figures |= {"r_squared": None, "coverage": None, "below": self.below, "above": self.above}
            figures |= {"expected_below": tau * self.n, "check_loss": loss}
        elif self.predictor.has_forecast_intervals:
            figures |= {"coverage": 1 - (self.below + self.above) / n, "below": self.below, "above": self.above}
            figures |= {"coverage_by_fifth": self._coverage_by_fifth()} if self.n >= _LEAST_FOR_FIFTHS else {}
        elif not self.predictor.has(Trait.BINARY):
            figures |= dict.fromkeys(["coverage", "below", "above"])
        return figures | {"extrapolated": self.extrapolated}

    def _coverage_by_fifth(self) -> list[float]:
        """From the lowest forecasts to the highest."""
        rows = self.sample
        low, high = rows.margins
        is_inside = ~((rows.errors < low) | (rows.errors > high))
        return [float(part.mean()) for part in np.array_split(is_inside[np.argsort(rows.forecasts, kind="stable")], 5)]

    def population(self) -> list[Shift]:
        """With a calendar term the forecasts are bound to move, and are left out as it is."""
        fitted, regressors = self.predictor.fitted_rows.population or {}, self.predictor.regressors.values()
        has_calendar = any(regressor.is_calendar for regressor in regressors)
        terms = [term for term in self.tally.bins if term != FORECAST or (regressors and not has_calendar)]
        terms.sort(key=[FORECAST, *self.predictor.regressors].index)
        return [fitted[term].shift(term or "prediction", self.tally.bins[term]) for term in terms]

    def add(self, rows: ForecastErrors, every: int) -> None:
        """Count the next rows, and keep one in `every`."""
        self._sum(rows, every)
        linked = ForecastErrors.joined([self._last or rows[:1], rows])
        if tau := self.predictor.forecaster.quantile:
            self.hits = self.hits or Backtest(self.predictor)
            self.hits._sum(rows.as_hits(tau), every)
            sides = linked.as_hits(tau).observed
            below, above, misses = sides == 0, sides == 1, 1 * (sides == 0)
            self.expected_misses += tau * len(rows)
        elif self.predictor.has_forecast_intervals:
            scaled = np.column_stack([rows.gradients, rows.errors])
            scaled *= (rows.spreads / np.sqrt(rows.error_variances))[:, None]
            self.gram = self.gram + scaled.T @ scaled
            low, high = linked.margins
            below, above = linked.errors < low, linked.errors > high
            misses = (below | above).astype(int)
            self.expected_misses += float(rows.miss_chances.sum())
        else:
            return
        self.below, self.above = self.below + int(below[1:].sum()), self.above + int(above[1:].sum())
        self.transitions += np.bincount((2 * misses[:-1] + misses[1:])[linked.follows], minlength=4).reshape(2, 2)
        self._last = rows[-1:]

    def _sum(self, rows: ForecastErrors, every: int) -> None:
        self._kept.append(rows[np.arange(-self.n % every, len(rows), every)])
        errors = rows.errors
        self.errors.add(errors)
        self.observed.add(rows.observed)
        self.absolute_errors += float(np.abs(errors).sum())
        self.error_variances += float(rows.error_variances.sum())
        self.extrapolated += int(rows.extrapolated.sum())
        self.gradient_sum = self.gradient_sum + rows.gradients.sum(axis=0)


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
    predictor: Predictor, blocks: Dataset[Block], rows: int, *, only_later: bool, one_step: bool = True
) -> Backtest:
    """The blocks are in order of unit and time, and at most this many of their rows are checked.

    With `only_later`, those that are no later than the last fitted row serve only to give lags.
    """
    backtest, one_step_ahead = Backtest(predictor), OneStepAhead(predictor)
    every = math.ceil(rows / min(_MOST_ROWS_KEPT, _MOST_CELLS_KEPT // (len(predictor.basis.kept) + 1)))
    after = float(predictor.history.recent[-1]) if only_later and predictor.history else None

    def scored(block: Block) -> tuple[ForecastErrors, RowTally, ForecastTally | None]:
        errors, tally = forecast_errors(predictor, after, block)
        is_graded = predictor.has(Trait.BINARY) and len(errors)
        return (
            errors,
            tally,
            ForecastTally.of(errors.forecasts, errors.observed, errors.trials, rows) if is_graded else None,
        )

    for errors, tally, probabilities in blocks.stream(scored, "Backtesting"):
        backtest.tally = backtest.tally.merge(tally)
        if probabilities:
            backtest.probabilities = (
                backtest.probabilities.merge(probabilities) if backtest.probabilities else probabilities
            )
        if len(errors):
            backtest.add(one_step_ahead(errors) if one_step else errors, every)
    return backtest
