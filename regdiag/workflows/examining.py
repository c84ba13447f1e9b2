"""Runs tests on a fit and draws the seven verdicts. `test` shows them, and `outliers` compares them."""

from collections.abc import Sequence
from dataclasses import dataclass

from regdiag.design.lookup import rows_through
from regdiag.design.sample import Sample
from regdiag.diagnostics.battery import Battery, TestOutcome, run_tests
from regdiag.diagnostics.catalogue import Diagnostic
from regdiag.diagnostics.collinearity import Collinearity, collinearity, collinearity_verdict
from regdiag.diagnostics.findings import conclusion, finding
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.remedies import next_step
from regdiag.diagnostics.rulings import TESTED_ASSUMPTIONS, rule
from regdiag.engine.plans import Plan, all_of, together
from regdiag.errors import UserError
from regdiag.estimation.covariance import default_lags
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimation
from regdiag.influence.measures import Limits
from regdiag.influence.ranking import extremes
from regdiag.influence.verdict import Influence, judge_influence
from regdiag.mentions import option
from regdiag.options import ModelOptions
from regdiag.report import Verdict
from regdiag.workflows.request import Request


@dataclass(frozen=True)
class Examination:
    model: FittedModel
    estimates: Estimates
    outcomes: Sequence[TestOutcome]
    collinearity: Collinearity
    influence: Influence
    verdicts: Sequence[Verdict]
    conclusion: str


def examine(
    sample: Sample,
    estimation: Estimation,
    request: Request[ModelOptions],
    diagnostics: Sequence[Diagnostic],
    battery: Battery,
) -> Examination:
    fit, alpha, line = estimation.fit, request.alpha, request.suggest
    model = FittedModel(
        sample.design,
        estimation,
        request.level,
        request.seed,
        battery.power or 3,
        battery.lags or max(1, default_lags(fit.n)),
        None if battery.break_after is None else _rows_before_break(sample, battery.break_after),
        battery.hypothesis,
        frozenset(battery.named),
    )
    outcomes, estimates, found = sample.run(
        together(run_tests(model, diagnostics), model.estimates(), extremes(fit, Limits())), "Testing"
    )
    rulings = {
        name: rule(name, outcomes, model.covariance, alpha, model.has_lagged_response) for name in TESTED_ASSUMPTIONS
    }

    def verdict(name: str) -> Plan[Verdict]:
        words = yield from together(finding(name, rulings, model, alpha), next_step(name, rulings, model, line))
        return Verdict(name, rulings[name].status, *words)

    tested, influence = sample.run(
        together(all_of([verdict(name) for name in rulings]), judge_influence(sample.design, estimates, found, line)),
        "Weighing the findings",
    )
    collinear = collinearity(fit)
    verdicts = [*tested, collinearity_verdict(collinear, estimates, alpha, line), influence.verdict]
    summary = conclusion(rulings, influence.verdict, model)
    return Examination(model, estimates, outcomes, collinear, influence, verdicts, summary)


def _rows_before_break(sample: Sample, value: str) -> int:
    before = rows_through(sample, value.strip(), option("break_after"))
    if before in (0, sample.n):
        raise UserError(f"{option('break_after')} {value} leaves no rows {'after' if before else 'before'} the break.")
    return before
