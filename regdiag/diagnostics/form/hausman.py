"""White's (1981) Hausman test: a correct mean gives the same coefficients whatever the weights."""

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, wald_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.numerics.arrays import Floats

NOT_THE_OTHER_HAUSMAN_TESTS = (
    "hausman is White's test of functional form. For fixed against random effects use mundlak, "
    "and for whether instruments are needed, wu-hausman."
)


def hausman(model: FittedModel) -> Plan[TestResult]:
    """An F for the regressors times 1/(1 + u²), with u the standardised fitted values."""
    fit = model.fit
    fitted = yield from model.fitted()

    def reweighted(block: Block) -> Floats:
        return fit.q(block) / (1 + fitted.standardised(block) ** 2)[:, None]

    augmented = yield from add_columns(fit, reweighted, "the reweighted regressors")
    return (
        yield from wald_test(augmented, model.covariance if model.covariance.is_robust else CovarianceChoice("hc3"))
    )
