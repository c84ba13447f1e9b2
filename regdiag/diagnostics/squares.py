"""Do the regressors' squares belong in the model?"""

import numpy as np

from regdiag.diagnostics.added_columns import Enlarged, add_columns, wald_test_with_robust_p
from regdiag.diagnostics.regressors import regressors
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.numerics.arrays import lengths, ratio


def squares(subject: Subject) -> Plan[Result]:
    return (yield from wald_test_with_robust_p((yield from _with_squares(subject)), subject.choice))


def shares_of_squares(subject: Subject) -> Plan[dict[str, float]]:
    """For each regressor, the share of the residuals' sum of squares that its square alone would explain."""
    enlarged = yield from _with_squares(subject)
    freed = enlarged.span.coordinates[:, :-1]
    shares = ratio(enlarged.effects @ freed, lengths(freed)) ** 2 / subject.fit.rss
    dense = (yield from regressors(subject)).dense
    return {subject.fit.names[dense[j]]: float(shares[j]) for j in np.flatnonzero(enlarged.span.kept)}


def _with_squares(subject: Subject) -> Plan[Enlarged]:
    fit, centred = subject.fit, subject.is_plain
    x = yield from regressors(subject)
    if not len(x.dense):
        raise Undefined("no regressor has more than two values")
    return (
        yield from add_columns(
            fit, lambda block: fit.weigh(x.scaled(block, x.dense, centred=centred) ** 2, block), "their squares"
        )
    )
