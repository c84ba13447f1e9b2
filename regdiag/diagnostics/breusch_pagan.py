"""Does the error variance move with z? Three forms of the test of Breusch and Pagan (1979)."""

import numpy as np

from regdiag.diagnostics.regressors import skedastic_regressors
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.diagnostics.variance_regression import VarianceRegression, regress_squares
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance


def breusch_pagan(subject: Subject) -> Plan[Result]:
    """Koenker's (1981) form, which does not need normal errors. Matches lmtest::bptest in R."""
    return (yield from _on_z(subject)).n_r_squared()


def breusch_pagan_1979(subject: Subject) -> Plan[Result]:
    """Matches lmtest::bptest with studentize = FALSE."""
    regression = yield from _on_z(subject)
    return Result.chi_squared(regression.explained_squares / 2, regression.k - 1)


def skedastic_wald(subject: Subject) -> Plan[Result]:
    regression = yield from _on_z(subject)
    if regression.variance <= 1e-24 * regression.explained_squares:
        raise Undefined("z explains the squared residuals exactly")
    covariance = yield from estimate_covariance(CovarianceChoice("hc1"), regression, regression.k - 1)
    return Result.wald(covariance.wald(np.eye(regression.k - 1), regression.effects))


def _on_z(subject: Subject) -> Plan[VarianceRegression]:
    def regress() -> Plan[VarianceRegression]:
        z = yield from skedastic_regressors(subject)
        fill = lambda columns, block: np.copyto(columns, z.linear(block))  # noqa: E731
        return (yield from regress_squares(subject.fit, len(z.partners), fill, z.noise))

    return subject.shared("squares on z", regress)
