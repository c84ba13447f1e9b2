"""Kwiatkowski, Phillips, Schmidt and Shin's (1992) test that the response is stationary."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.stationarity.series import has_trend
from regdiag.engine.plans import Plan, summary, together
from regdiag.engine.windows import windows
from regdiag.errors import Undefined
from regdiag.estimation.least_squares import solve
from regdiag.numerics.arrays import Floats
from regdiag.numerics.closed_forms import bartlett_windows
from regdiag.numerics.limit_distributions import kpss_p

_FEWEST_ROWS = 10


class PartialSums(Struct, frozen=True):
    """Where a running sum ends, and the sums of its values and of their squares."""

    n: int
    end: float
    total: float
    squares: float

    @classmethod
    def of(cls, steps: Floats) -> Self:
        path = np.cumsum(steps)
        return cls(len(path), path[-1], path.sum(), float(path @ path))

    def merge(self, later: Self) -> Self:
        total = self.total + later.total + later.n * self.end
        squares = self.squares + later.squares + 2 * self.end * later.total + later.n * self.end**2
        return type(self)(self.n + later.n, self.end + later.end, total, squares)


def kpss(model: FittedModel) -> Plan[TestResult]:
    """Matches urca::ur.kpss in R, with lags = "short"."""
    n, trend = model.fit.n, has_trend(model.design)
    if n < _FEWEST_ROWS:
        raise Undefined(f"it needs at least {_FEWEST_ROWS} rows")
    response, lags = model.design.model.response, int(4 * (n / 100) ** 0.25)
    path = yield from solve(
        lambda block: np.vander(block.positions / n, 1 + trend, True), response, None, intercept=True
    )
    if path.rss <= path.rounding**2:
        raise Undefined(f"the response {'is a straight line' if trend else 'does not vary'}")

    def deviations(block: Block) -> Floats:
        return np.asarray(path.line.residuals(response(block), block) / np.sqrt(path.rss))

    def bartlett(values: Floats) -> float:
        return float(bartlett_windows(lags, values[:, None])[0, 0])

    sums, long_run = yield from together(
        summary(lambda block: PartialSums.of(deviations(block))),
        windows(deviations, lags, bartlett, zeros_before=True, zeros_after=True),
    )
    statistic = float(sums.squares / (n * long_run))
    return TestResult(statistic, "KPSS", (), kpss_p(statistic, has_trend=trend), {"lags": lags, "trend": trend})
