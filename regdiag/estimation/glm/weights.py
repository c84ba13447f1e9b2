"""Under a family, classical errors take a weight to count repeated rows. A survey's weights do not."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Values
from regdiag.estimation.estimator import Estimator
from regdiag.formatting import number
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats

_LARGEST_MEAN_COUNT = 100


def allowing_for_weights(estimator: Estimator, weights: Values, n: int) -> Plan[Estimator]:
    """With hc1 for its default if the weights cannot be counts. If they may be either, it is an error."""
    if "cov" in estimator.options or estimator.covariance.is_robust:
        return estimator

    def sums(block: Block) -> Floats:
        return np.array([weights(block).sum(), np.count_nonzero(weights(block) % 1)])

    weight_sum, fractions = yield from total(sums)
    if fractions:
        return estimator.with_cov("hc1")
    if weight_sum > _LARGEST_MEAN_COUNT * n:
        raise UserError(
            f"{estimator.options['weights']} holds whole numbers that average {number(weight_sum / n)}. If they are a "
            f"survey's weights, add {option('cov', 'hc1')}. "
            f"If they count repeated rows, add {option('cov', 'classical')}."
        )
    return estimator
