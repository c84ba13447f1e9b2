"""Are the errors normal?"""

from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.result import TestResult
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, together
from regdiag.errors import Undefined

_MOST_SHAPIRO_ROWS = 5_000


def jarque_bera(model: FittedModel) -> Plan[TestResult]:
    shape = yield from _shape(model)
    statistic = model.fit.n * (shape["skewness"] ** 2 / 6 + (shape["kurtosis"] - 3) ** 2 / 24)
    return TestResult.chi_squared(statistic, 2, **shape)


def shapiro_wilk(model: FittedModel) -> Plan[TestResult]:
    """Matches shapiro.test in R."""
    if not 3 <= model.fit.n <= _MOST_SHAPIRO_ROWS:
        raise Undefined(f"it is defined for 3 to {_MOST_SHAPIRO_ROWS:,} rows")
    from scipy.stats import shapiro  # slow to load

    residuals, shape = yield from together(gather(unit_residuals(model.fit)), _shape(model))
    statistic, p_value = shapiro(residuals)
    return TestResult(float(statistic), "W", (), float(p_value), shape)


def _shape(model: FittedModel) -> Plan[dict[str, float]]:
    moments = yield from model.residual_moments()
    if moments.deviation < 1e-9:
        raise Undefined("all the residuals are equal")
    return {
        "skewness": float(moments.cubes / moments.n / moments.deviation**3),
        "kurtosis": float(moments.fourths / moments.n / moments.deviation**4),
    }
