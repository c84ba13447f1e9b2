"""White's (1981) Hausman test: a correct mean gives the same coefficients whatever the weights."""

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, wald_test
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.numerics.arrays import Floats


def hausman(subject: Subject) -> Plan[Result]:
    fit = subject.fit
    fitted = yield from subject.fitted()

    def reweighted(block: Block) -> Floats:
        return fit.q(block) / (1 + fitted.standardised(block) ** 2)[:, None]

    enlarged = yield from add_columns(fit, reweighted, "the reweighted regressors")
    return (yield from wald_test(enlarged, subject.choice if subject.choice.is_robust else CovarianceChoice("hc3")))
