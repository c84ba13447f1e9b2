"""A robust F that the squared residuals do not move with z."""

import numpy as np

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.variance.variance_regression import squared_residuals_on_z
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance


def skedastic_wald(model: FittedModel) -> Plan[TestResult]:
    """Under hc1, so that it needs no constant kurtosis."""
    auxiliary = yield from squared_residuals_on_z(model)
    if auxiliary.variance <= 1e-24 * auxiliary.explained_squares:
        raise Undefined("z explains the squared residuals exactly")
    covariance = yield from estimate_covariance(CovarianceChoice("hc1"), auxiliary)
    return TestResult.wald(covariance.wald(np.eye(auxiliary.k - 1), auxiliary.coefficients))
