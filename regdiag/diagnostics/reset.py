"""Ramsey's (1969) RESET: do powers of the fitted values belong in the model?"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import Enlarged, add_columns, robust_lm_test, wald_test
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.engine.plans import Plan
from regdiag.numerics.arrays import Floats


def reset(subject: Subject) -> Plan[Result]:
    """Matches lmtest::resettest in R."""
    return (yield from wald_test((yield from subject.shared("powers", lambda: _add_powers(subject))), subject.choice))


def reset_robust(subject: Subject) -> Plan[Result]:
    return (yield from robust_lm_test((yield from subject.shared("powers", lambda: _add_powers(subject)))))


def _add_powers(subject: Subject) -> Plan[Enlarged]:
    """ŷ², ŷ³, … span the same as ŷ² times 1, u, u², … for u the standardised ŷ. Where the model spans the constant and
    ŷ, u² can take the place of ŷ², and then a large mean costs no digits."""
    fit, count = subject.fit, subject.power - 1
    fitted = yield from subject.fitted()
    centre = 0 if subject.is_plain and not fit.model.equation.terms.offsets else fitted.mean / fitted.deviation

    def powers(block: Block) -> Floats:
        u = fitted.standardised(block)
        columns = np.empty((len(block), count), order="F")
        columns[:, 0] = ((u + centre) / (1 + abs(centre))) ** 2
        for j in range(1, count):
            columns[:, j] = columns[:, j - 1] * u
        return fit.weigh(columns, block)

    return (yield from add_columns(fit, powers, "the powers of the fitted values"))
