"""Ramsey's (1969) RESET: do powers of the fitted values belong in the model?"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import AugmentedFit, add_columns, robust_lm_test, wald_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.numerics.arrays import Floats


def reset(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::resettest in R."""
    return (yield from wald_test((yield from model.shared("powers", lambda: _add_powers(model))), model.covariance))


def reset_robust(model: FittedModel) -> Plan[TestResult]:
    """Wooldridge's (1990) LM form of it, which holds under unequal variance."""
    return (yield from robust_lm_test((yield from model.shared("powers", lambda: _add_powers(model)))))


def _add_powers(model: FittedModel) -> Plan[AugmentedFit]:
    """ŷ², ŷ³, … span the same as ŷ² times 1, u, u², … for u the standardised ŷ. Where the model spans the constant and
    ŷ, u² can take the place of ŷ², and then a large mean costs no digits."""
    fit, count = model.fit, model.power - 1
    fitted = yield from model.fitted()
    centre = 0 if model.can_centre and not fit.model.equation.terms.offsets else fitted.mean / fitted.deviation

    def powers(block: Block) -> Floats:
        u = fitted.standardised(block)
        columns = np.empty((len(block), count), order="F")
        columns[:, 0] = ((u + centre) / (1 + abs(centre))) ** 2
        for j in range(1, count):
            columns[:, j] = columns[:, j - 1] * u
        return columns

    return (
        yield from add_columns(fit, fit.weighted_columns(powers), "the powers of the fitted values", for_robust_lm=True)
    )
