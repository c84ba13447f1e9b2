"""Runs tests on a fit and draws the seven verdicts. `test` shows them, and `outliers` compares them."""

from collections.abc import Sequence
from dataclasses import dataclass

from regdiag.design.lookup import rows_through
from regdiag.design.sample import Sample
from regdiag.diagnostics.battery import Outcome, Wishes, run_tests
from regdiag.diagnostics.catalogue import Entry
from regdiag.diagnostics.collinearity import Collinearity, collinearity, collinearity_verdict
from regdiag.diagnostics.findings import conclusion, finding
from regdiag.diagnostics.remedies import next_step
from regdiag.diagnostics.rulings import TESTED_ASSUMPTIONS, rule
from regdiag.diagnostics.subject import Subject
from regdiag.engine.plans import Plan, all_of, together
from regdiag.errors import UserError
from regdiag.estimation.covariance import default_lags
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimation
from regdiag.influence.measures import Limits
from regdiag.influence.ranking import extremes
from regdiag.influence.verdict import Influence, judge_influence
from regdiag.report import Verdict
from regdiag.workflows.request import Request


@dataclass(frozen=True)
class Examination:
    subject: Subject
    estimates: Estimates
    outcomes: Sequence[Outcome]
    collinearity: Collinearity
    influence: Influence
    verdicts: Sequence[Verdict]
    conclusion: str


def examine(
    sample: Sample, estimation: Estimation, request: Request, entries: Sequence[Entry], wishes: Wishes
) -> Examination:
    fit, alpha, line = estimation.fit, request.alpha, request.command_line
    subject = Subject(
        sample.design,
        estimation,
        request.level,
        request.seed,
        wishes.power or 3,
        wishes.lags or max(1, default_lags(fit.n)),
        None if wishes.break_after is None else _rows_before_break(sample, wishes.break_after),
        wishes.hypothesis,
        frozenset(wishes.named),
    )
    outcomes, estimates, found = sample.run(
        together(run_tests(subject, entries), subject.estimates(), extremes(fit, Limits())), "Testing"
    )
    rulings = {
        name: rule(name, outcomes, subject.choice, alpha, subject.has_lagged_response) for name in TESTED_ASSUMPTIONS
    }

    def verdict(name: str) -> Plan[Verdict]:
        words = yield from together(finding(name, rulings, subject, alpha), next_step(name, rulings, subject, line))
        return Verdict(name, rulings[name].status, *words)

    tested, influence = sample.run(
        together(all_of([verdict(name) for name in rulings]), judge_influence(sample.design, estimates, found, line)),
        "Weighing the findings",
    )
    collinear = collinearity(fit)
    verdicts = [*tested, collinearity_verdict(collinear, estimates, alpha, line), influence.verdict]
    summary = conclusion(rulings, influence.verdict, subject)
    return Examination(subject, estimates, outcomes, collinear, influence, verdicts, summary)


def _rows_before_break(sample: Sample, value: str) -> int:
    before = rows_through(sample, value.strip(), "--break-after")
    if before in (0, sample.n):
        raise UserError(f"--break-after {value} leaves no rows {'after' if before else 'before'} the break.")
    return before
