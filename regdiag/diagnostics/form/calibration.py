"""Whether a yes-or-no model's probabilities match the rates of events. Both tests ignore the error in the estimates."""

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.estimation.glm.fitting import ranking_of
from regdiag.numerics.distributions import normal_p


def hosmer_lemeshow(model: FittedModel) -> Plan[TestResult]:
    """Hosmer and Lemeshow's (1980) χ² over tenths of the fitted values."""
    ranking = yield from model.shared("ranking", lambda: ranking_of(model.fit))
    return TestResult.chi_squared(*ranking.hosmer_lemeshow(were_fitted=True))


def spiegelhalter(model: FittedModel) -> Plan[TestResult]:
    """Spiegelhalter's (1986) z for the Brier score, two-sided."""
    z = (yield from model.shared("ranking", lambda: ranking_of(model.fit))).spiegelhalter()
    return TestResult(z, "normal", (), 2 * normal_p(abs(z)))
