"""Do the regressors' squares belong in the model?"""

from regdiag.diagnostics.added_columns import AugmentedFit, add_columns, wald_test_with_robust_p
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.regressors import regressors
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined


def squares(model: FittedModel) -> Plan[TestResult]:
    """An F for the squares of the regressors that have more than two values."""
    return (yield from wald_test_with_robust_p((yield from _with_squares(model)), model.covariance))


def _with_squares(model: FittedModel) -> Plan[AugmentedFit]:
    fit, centred = model.fit, model.can_centre
    x = yield from regressors(model)
    if not len(x.dense):
        raise Undefined("no regressor has more than two values")
    columns = fit.weighted_columns(lambda block: x.scaled(block, x.dense, centred=centred) ** 2)
    return (yield from add_columns(fit, columns, "their squares"))
