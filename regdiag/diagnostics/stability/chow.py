"""Chow's (1960) test for a break at a known row."""

from msgspec import Struct

from regdiag.diagnostics.added_columns import add_columns, wald_test_with_robust_p
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan


class KnownBreak(Struct, frozen=True):
    rows_before: int


def chow(model: FittedModel) -> Plan[TestResult]:
    """An F for the regressors' values after the break. Matches sctest(type = "Chow") in R."""
    fit, before = model.fit, model.rows_before_break
    assert before is not None
    augmented = yield from add_columns(
        fit, lambda block: fit.q(block) * (block.positions >= before)[:, None], "their values after the break"
    )
    result = yield from wald_test_with_robust_p(augmented, model.covariance)
    return result.with_details(rows_before=before).with_evidence(KnownBreak(before))
