"""Breusch and Pagan's (1979) test that the error variance does not move with some variables, z."""

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.variance.variance_regression import squared_residuals_on_z
from regdiag.engine.plans import Plan


def breusch_pagan(model: FittedModel) -> Plan[TestResult]:
    """Koenker's (1981) form, which does not need normal errors. Matches lmtest::bptest in R."""
    auxiliary = yield from squared_residuals_on_z(model)
    return TestResult.chi_squared(auxiliary.n * auxiliary.r_squared, df=auxiliary.k - 1, r_squared=auxiliary.r_squared)


def breusch_pagan_1979(model: FittedModel) -> Plan[TestResult]:
    """The original form. Matches lmtest::bptest with studentize = FALSE."""
    auxiliary = yield from squared_residuals_on_z(model)
    return TestResult.chi_squared(auxiliary.explained_squares / 2, df=auxiliary.k - 1)
