"""Chow's (1960) test for a break at a known row."""

from regdiag.diagnostics.added_columns import add_columns, wald_test_with_robust_p
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.engine.plans import Plan


def chow(subject: Subject) -> Plan[Result]:
    fit, before = subject.fit, subject.rows_before_break
    assert before is not None
    enlarged = yield from add_columns(
        fit, lambda block: fit.q(block) * (block.positions >= before)[:, None], "their values after the break"
    )
    return (yield from wald_test_with_robust_p(enlarged, subject.choice)).with_details(rows_before=before)
