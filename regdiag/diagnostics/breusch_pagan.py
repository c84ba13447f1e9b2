"""Does the error variance move with z? Three forms of the test of Breusch and Pagan (1979)."""

import numpy as np

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.regressors import skedastic_regressors
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.variance_regression import VarianceRegression, regress_squares
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance


def breusch_pagan(model: FittedModel) -> Plan[TestResult]:
    """Koenker's (1981) form, which does not need normal errors. Matches lmtest::bptest in R."""
    return (yield from _on_z(model)).n_r_squared()


def breusch_pagan_1979(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::bptest with studentize = FALSE."""
    regression = yield from _on_z(model)
    return TestResult.chi_squared(regression.explained_squares / 2, regression.k - 1)


def skedastic_wald(model: FittedModel) -> Plan[TestResult]:
    regression = yield from _on_z(model)
    if regression.variance <= 1e-24 * regression.explained_squares:
        raise Undefined("z explains the squared residuals exactly")
    covariance = yield from estimate_covariance(CovarianceChoice("hc1"), regression)
    return TestResult.wald(covariance.wald(np.eye(regression.k - 1), regression.coefficients))


def _on_z(model: FittedModel) -> Plan[VarianceRegression]:
    def regress() -> Plan[VarianceRegression]:
        z = yield from skedastic_regressors(model)
        fill = lambda columns, block: np.copyto(columns, z.linear(block))  # noqa: E731
        return (yield from regress_squares(model.fit, len(z.partners), fill, z.noise))

    return model.shared("squares on z", regress)
