"""Shapiro and Wilk's (1965) test that the ordered residuals follow the normal quantiles."""

from dataclasses import asdict

from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.normality.shape import residual_shape
from regdiag.diagnostics.result import TestResult
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, together
from regdiag.errors import Undefined

_MOST_ROWS = 5_000


def shapiro_wilk(model: FittedModel) -> Plan[TestResult]:
    """Matches shapiro.test in R."""
    if not 3 <= model.fit.n <= _MOST_ROWS:
        raise Undefined(f"it is defined for 3 to {_MOST_ROWS:,} rows")
    from scipy.stats import shapiro  # slow to load

    residuals, shape = yield from together(gather(unit_residuals(model.fit)), residual_shape(model))
    statistic, p_value = shapiro(residuals)
    return TestResult(float(statistic), "W", (), float(p_value), asdict(shape), shape)
