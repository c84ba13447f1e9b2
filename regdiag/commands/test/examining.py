"""Runs the textbook tests on a fit, and the search for what is wrong with it, in the same passes."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from regdiag.design.lookup import rows_through
from regdiag.design.sample import Sample
from regdiag.diagnostics.battery import TestOutcome, TestSettings, run_tests
from regdiag.diagnostics.diagnostic import Diagnostic
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.engine.plans import Plan, known, together
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation, estimate
from regdiag.mentions import option
from regdiag.numerics.closed_forms import default_lags
from regdiag.options import TestOptions
from regdiag.records import replace
from regdiag.sources.source import Source
from regdiag.verdicts.case import Case
from regdiag.verdicts.checks import CHECKS
from regdiag.verdicts.judging import Judgement, judge
from regdiag.verdicts.refitting import Refitter, case_of, jackknifing, load_with_unused
from regdiag.verdicts.search import Search
from regdiag.verdicts.verdict import Verdict


class Examination(Struct, frozen=True):
    case: Case
    model: FittedModel
    """What the textbook tests read."""
    judgement: Judgement
    judges_all: bool

    @property
    def outcomes(self) -> Sequence[TestOutcome]:
        return self.case.outcomes


def examine(
    source: Source,
    runner: Runner,
    options: TestOptions,
    alpha: float,
    diagnostics: Sequence[Diagnostic],
    settings: TestSettings,
    asked: Collection[str] | None,
) -> Examination:
    """`asked` are the assumptions to judge, or None for all. The cause of a fault in one is judged too."""
    sample, unused = load_with_unused(source, runner, options)
    estimation = sample.run(estimate(sample, options.estimator), "Fitting")
    judged, kept = estimation.kept(sample)
    model = FittedModel(
        judged.design,
        kept,
        options.confidence_level,
        options.seed or 0,
        settings.power or 3,
        settings.lags or max(1, default_lags(judged.n)),
        None if settings.break_after is None else _rows_before_break(judged, settings.break_after),
        settings.hypothesis,
        frozenset(settings.named),
    )
    outcomes: list[TestOutcome] = []
    jackknifed: list[Estimates | None] = []

    def testing() -> Plan[None]:
        wants_jackknife = judged is sample and (asked is None or "variance" in asked)
        found = yield from together(
            run_tests(model, diagnostics), jackknifing(estimation) if wants_jackknife else known(None)
        )
        outcomes.extend(found[0])
        jackknifed.append(found[1])

    estimating = model.estimates() if judged is sample else None
    case = case_of(options, sample, estimation, alpha, options.focus, (), unused, testing(), (judged, kept), estimating)
    if judged is not sample:
        outcomes = [_on_the_printed_fit(outcome, sample, estimation, model) for outcome in outcomes]
    refitter = Refitter(source, runner, case := replace(case, outcomes=outcomes), jackknifed[0])
    return Examination(case, model, _judged(refitter, asked), asked is None)


def _judged(refitter: Refitter, asked: Collection[str] | None) -> Judgement:
    if asked is None:
        return judge(Search(refitter))
    search = Search(refitter, [check for check in CHECKS if check.assumption in asked])
    if search.needed or any(search.unresolved()):
        search = Search(refitter)
    judgement = judge(search)
    wanted = [verdict for verdict in judgement.verdicts if verdict.name in asked]
    judged = {
        *asked,
        *(verdict.explained_by for verdict in wanted),
        *(step.check.assumption for step in judgement.steps),
    }
    verdicts = [
        verdict
        if verdict.name in judged
        else Verdict(verdict.name, "not_checked", "No test of it was asked for.", is_notable=False)
        for verdict in judgement.verdicts
    ]
    if search.checks is CHECKS:
        return replace(judgement, verdicts=verdicts)
    return replace(
        judgement, verdicts=verdicts, effects=[], conclusion="No fault was found by the tests that were asked for."
    )


def _on_the_printed_fit(
    outcome: TestOutcome, sample: Sample, estimation: Estimation, model: FittedModel
) -> TestOutcome:
    """A hypothesis is about the resistant estimates and their errors, not about the rows that they keep."""
    if outcome.diagnostic.name != "hypothesis":
        return outcome
    return sample.run(run_tests(replace(model, estimation=estimation, _shared={}), [outcome.diagnostic]))[0]


def _rows_before_break(sample: Sample, value: str) -> int:
    before = rows_through(sample, value.strip(), option("break_after"))
    if before in (0, sample.n):
        raise UserError(f"{option('break_after')} {value} leaves no rows {'after' if before else 'before'} the break.")
    return before
