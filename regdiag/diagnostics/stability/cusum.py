"""Ploberger and Krämer's (1992) test that the running sum of the residuals stays near zero."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.stability.breaks import trimmed_breaks
from regdiag.diagnostics.stability.segments import TRIM
from regdiag.engine.plans import Plan, attempt, summary, together, total
from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats
from regdiag.numerics.limit_distributions import sup_wald_p


class Walk(Struct, frozen=True):
    """Where a running sum ends, and how low and high it gets."""

    end: float
    low: float
    high: float

    @classmethod
    def of(cls, steps: Floats) -> Self:
        path = np.cumsum(steps)
        return cls(path[-1], path.min(), path.max())

    def merge(self, later: Self) -> Self:
        return type(self)(
            self.end + later.end, min(self.low, self.end + later.low), max(self.high, self.end + later.high)
        )


def cusum(model: FittedModel) -> Plan[TestResult]:
    """Matches strucchange's OLS-CUSUM in R."""
    fit = model.fit
    constant, walk, breaks = yield from together(
        total(lambda block: fit.q(block).sum(axis=0)),
        summary(lambda block: Walk.of(fit.residuals(block))),
        attempt(trimmed_breaks(model)),
    )
    if fit.n - constant @ constant > fit.n * max(1e-10, fit.span_noise):
        raise Undefined("the weighted model does not span the constant, so its residuals need not sum to zero")
    statistic = float(max(walk.high, -walk.low) / np.sqrt(fit.variance * fit.n))
    robust = np.nan if isinstance(breaks, Undefined) else sup_wald_p(breaks.robust_lm_along(constant).max(), 1, TRIM)
    from scipy import special  # slow to load

    return TestResult(statistic, "Kolmogorov", (), float(special.kolmogorov(statistic)), robust_p_value=robust)
