"""The conditional moment test (Newey 1985): are the residuals uncorrelated with further functions of the data?"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, robust_lm_test
from regdiag.diagnostics.hypotheses import with_added_terms
from regdiag.diagnostics.regressors import regressors
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.diagnostics.white import require_few_columns
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats


def conditional_moment(subject: Subject) -> Plan[Result]:
    if subject.design.enlarged:
        return (yield from robust_lm_test((yield from with_added_terms(subject))))
    fit, is_plain = subject.fit, subject.is_plain
    x = yield from regressors(subject)
    if not x.product_count:
        raise Undefined("the regressors have no squares or cross-products to test")
    yield from require_few_columns(x, "conditional-moment" in subject.named, by_rows=False)

    def products(block: Block) -> Floats:
        # Centring changes the products' span unless the model holds the constant and each regressor freely.
        linear = x.linear(block) if is_plain else x.scaled(block, x.uncentred_columns, centred=False)
        return fit.weigh(x.fill_products(np.empty((len(block), x.product_count), order="F"), linear), block)

    return (yield from robust_lm_test((yield from add_columns(fit, products, "their squares and cross-products"))))
