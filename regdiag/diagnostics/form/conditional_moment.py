"""The conditional moment test (Newey 1985): are the residuals uncorrelated with further functions of the data?"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, robust_lm_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.hypotheses import with_added_terms
from regdiag.diagnostics.regressors import regressors
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.variance.white import require_few_columns
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats


def conditional_moment(model: FittedModel) -> Plan[TestResult]:
    """The robust LM test for the added terms, or else for the regressors' squares and cross-products."""
    if model.design.enlarged:
        return (yield from robust_lm_test((yield from with_added_terms(model))))
    fit, can_centre = model.fit, model.can_centre
    x = yield from regressors(model)
    if not x.product_count:
        raise Undefined("the regressors have no squares or cross-products to test")
    yield from require_few_columns(x, "conditional-moment" in model.named, by_rows=False)

    def products(block: Block) -> Floats:
        # Centring changes the products' span unless the model holds the constant and each regressor freely.
        linear = x.linear(block) if can_centre else x.scaled(block, x.uncentred_columns, centred=False)
        return x.fill_products(np.empty((len(block), x.product_count), order="F"), linear)

    augmented = yield from add_columns(fit, fit.weighted_columns(products), "their squares and cross-products")
    return (yield from robust_lm_test(augmented))
