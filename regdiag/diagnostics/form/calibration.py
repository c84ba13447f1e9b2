"""Whether a yes-or-no model's probabilities match the rates of events. Both tests ignore the error in the estimates."""

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.probabilities import Ranking
from regdiag.traits import Trait


def hosmer_lemeshow(model: FittedModel) -> Plan[TestResult]:
    """Hosmer and Lemeshow's (1980) χ² over tenths of the fitted values."""
    ranking = yield from _ranking(model)
    return TestResult.chi_squared(*ranking.hosmer_lemeshow(were_fitted=True))


def spiegelhalter(model: FittedModel) -> Plan[TestResult]:
    """Spiegelhalter's (1986) z for the Brier score, two-sided."""
    z = (yield from _ranking(model)).spiegelhalter()
    return TestResult(z, "normal", (), 2 * normal_p(abs(z)))


def _ranking(model: FittedModel) -> Plan[Ranking]:
    if model.estimation.has(Trait.SHARES):
        raise Undefined("the outcomes are shares, and not each a yes or no")
    return (yield from model.ranking())
