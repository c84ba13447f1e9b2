"""Do the regressors nearly explain one another? That costs precision and biases nothing, so it has no cure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from regdiag.diagnostics.collinearity import Collinearity, Inflation, has_f_without_t
from regdiag.estimation.estimates import Estimates
from regdiag.verdicts.assessment import Assessment, Evidence, not_checked

_HIGH_VIF = 10


@dataclass(frozen=True)
class Inflated(Evidence):
    high: Sequence[Inflation]
    largest: float
    is_pooled: bool
    """A single term's VIF is larger, as that of x beside x² is."""
    aliased: Sequence[str]
    f_without_t: bool


def check_collinearity(found: Collinearity, estimates: Estimates, alpha: float) -> Assessment:
    aliased, inflated = estimates.fit.aliased, sorted(found.variables, key=lambda each: -each.per_column)
    if not inflated and not aliased:
        return not_checked("collinearity", "the model has no regressors to compare")
    if estimates.fit.model.endogenous and not aliased:
        return not_checked("collinearity", "under instruments, the first-stage F measures it")
    high = [each for each in inflated if each.per_column > _HIGH_VIF]
    largest = inflated[0].per_column if inflated else math.nan
    is_pooled = any(each.vif > 1.01 * largest for each in found.terms if each.df)
    evidence = Inflated(high, largest, is_pooled, aliased, has_f_without_t(estimates, alpha))
    return Assessment("collinearity", "caution" if high or aliased else "ok", evidence)
