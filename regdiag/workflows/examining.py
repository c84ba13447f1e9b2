"""Runs the tests on a fit, and the search for what is wrong with it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from regdiag.design.lookup import rows_through
from regdiag.design.sample import Sample
from regdiag.diagnostics.battery import TestOutcome, TestSettings, run_tests
from regdiag.diagnostics.collinearity import Collinearity, collinearity
from regdiag.diagnostics.diagnostic import Diagnostic
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.engine.plans import Plan, known, together
from regdiag.errors import Undefined, UserError
from regdiag.estimation.covariance import default_lags
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimation, estimate
from regdiag.estimation.resistant import kept_rows
from regdiag.mentions import option
from regdiag.options import ModelOptions
from regdiag.report import Status
from regdiag.sources.source import Source
from regdiag.verdicts.assessment import not_checked
from regdiag.verdicts.autocorrelation import overlooked_time
from regdiag.verdicts.collinearity import check_collinearity
from regdiag.verdicts.instruments import check_instruments
from regdiag.verdicts.model import CheckedModel
from regdiag.verdicts.normality import check_normality
from regdiag.verdicts.search import Step, diagnose, search_cures
from regdiag.verdicts.spare_columns import SpareColumns
from regdiag.verdicts.standouts import Standouts, find_standouts
from regdiag.verdicts.subsample import draw_subsample
from regdiag.verdicts.summary import conclusion
from regdiag.verdicts.textbook import weigh_tests
from regdiag.verdicts.verdict import ASSUMPTIONS, Verdict, judge
from regdiag.workflows.request import Request


@dataclass(frozen=True)
class Examination:
    sample: Sample
    """The rows that were judged. A resistant fit leaves some out."""
    model: FittedModel
    estimates: Estimates
    outcomes: Sequence[TestOutcome]
    collinearity: Collinearity
    standouts: Standouts
    method: str
    judges_all: bool
    verdicts: Sequence[Verdict]
    conclusion: str
    steps: Sequence[Step]
    cured: ModelOptions | None
    """The model to try next, if something is violated and there is one."""


class Examiner:
    """Checks models of one source, and tries cures on it."""

    def __init__(
        self, load: Callable[[ModelOptions], tuple[Request[Any], Sample]], source: Source, models: int
    ) -> None:
        """`models` is the number that share the chance of a false alarm."""
        self._load, self._spare, self._models = load, SpareColumns(source), models

    def examine(
        self,
        request: Request[ModelOptions],
        sample: Sample,
        diagnostics: Sequence[Diagnostic],
        settings: TestSettings,
        asked: Collection[str] | None,
    ) -> Examination:
        """`asked` are the assumptions to judge, or None for all. The cause of a fault in one is judged too."""
        estimation = sample.run(estimate(sample, request.estimator), "Fitting")
        judged, kept = _judged(sample, estimation)
        model = FittedModel(
            judged.design,
            kept,
            request.level,
            request.seed,
            settings.power or 3,
            settings.lags or max(1, default_lags(judged.n)),
            None if settings.break_after is None else _rows_before_break(judged, settings.break_after),
            settings.hypothesis,
            frozenset(settings.named),
        )
        estimating = model.estimates() if judged is sample else known(sample.run(estimation.estimates()))
        checking = _checked(request, judged, kept, estimating, self._spare, self._models)
        outcomes, checked = judged.run(together(run_tests(model, diagnostics), checking), "Testing")
        if judged is not sample:
            outcomes = [_on_the_printed_fit(each, sample, estimation, model) for each in outcomes]
        diagnosis, alpha = diagnose(self._in_time_order(checked) if asked is None else checked), request.alpha
        is_wrong = any(diagnosis.violates(name) for name in diagnosis.assessments if asked is None or name in asked)
        steps = search_cures(diagnosis, self._refit) if is_wrong else []
        collinear, causes = collinearity(kept.fit), {step.cure.assumption for step in steps}
        assessments = [
            weigh_tests(each, outcomes, checked, alpha / self._models)
            if asked is None or name in asked or name in causes
            else not_checked(name, "no test of it was asked for")
            for name, each in diagnosis.assessments.items()
        ]
        assessments += [
            check_normality(outcomes, kept.fit.df_residual, alpha),
            check_collinearity(collinear, checked.estimates, alpha),
        ]
        if request.options.instrument:
            assessments.append(check_instruments(outcomes, checked, alpha))
        verdicts = sorted(
            (judge(each, steps, alpha) for each in assessments), key=lambda each: ASSUMPTIONS.index(each.name)
        )
        last = (steps[-1].after if steps else diagnosis).model.options
        return Examination(
            judged,
            model,
            checked.estimates,
            outcomes,
            collinear,
            checked.standouts,
            estimation.method,
            asked is None,
            verdicts,
            conclusion(verdicts, diagnosis.model, request.options),
            steps,
            last if is_wrong and last != request.options else None,
        )

    def _refit(self, options: ModelOptions) -> CheckedModel:
        request, sample = self._load(options)
        estimation = sample.run(estimate(sample, request.estimator), "Trying a cure")
        judged, kept = _judged(sample, estimation)
        estimating = estimation.estimates() if judged is sample else known(sample.run(estimation.estimates()))
        return judged.run(_checked(request, judged, kept, estimating, self._spare, self._models), "Trying a cure")

    def _in_time_order(self, model: CheckedModel) -> CheckedModel:
        if time := overlooked_time(model):
            with suppress(UserError, Undefined):
                ordered = self._refit(replace(model.options, time=time))
                fit, same = model.estimates.fit, ordered.estimates.fit
                if (same.n, same.names) == (fit.n, fit.names):
                    return ordered
        return model


def _on_the_printed_fit(
    outcome: TestOutcome, sample: Sample, estimation: Estimation, model: FittedModel
) -> TestOutcome:
    """A hypothesis is about the resistant estimates and their errors, not about the rows that they keep."""
    if outcome.diagnostic.name != "hypothesis":
        return outcome
    return sample.run(run_tests(replace(model, estimation=estimation, _shared={}), [outcome.diagnostic]))[0]


def _judged(sample: Sample, estimation: Estimation) -> tuple[Sample, Estimation]:
    return kept_rows(sample, estimation) if estimation.estimator.resistant else (sample, estimation)


def statuses(request: Request[ModelOptions], sample: Sample, estimation: Estimation) -> dict[str, Status]:
    """What each check finds in these very rows, before causes are told from symptoms."""
    checked = sample.run(_checked(request, sample, estimation, estimation.estimates(), None, 1), "Testing")
    return {name: each.status for name, each in diagnose(checked).assessments.items()}


def _checked(
    request: Request[ModelOptions],
    sample: Sample,
    estimation: Estimation,
    estimating: Plan[Estimates],
    spare: SpareColumns | None,
    models: int,
) -> Plan[CheckedModel]:
    spec, options, false_alarms = sample.design.spec, request.options, request.alpha / models
    # Cook's distance takes counts to have a Poisson's variance, and so grows with their overdispersion.
    limit = max(1.0, estimation.glm.dispersion) if estimation.glm and options.family == "poisson" else 1.0
    plain = estimation.ar1.untransformed if estimation.ar1 else estimation.fit
    estimates, rows, standouts = yield from together(
        estimating,
        draw_subsample(spec, plain, request.seed),
        find_standouts(spec, estimation.fit, request.seed, 0 if options.resistant else false_alarms / 5, limit),
    )
    unused = (yield from spare.beside(sample, rows)) if spare and not plain.is_exact else None
    return CheckedModel(options, sample.design, estimation, estimates, rows, standouts, unused, false_alarms)


def _rows_before_break(sample: Sample, value: str) -> int:
    before = rows_through(sample, value.strip(), option("break_after"))
    if before in (0, sample.n):
        raise UserError(f"{option('break_after')} {value} leaves no rows {'after' if before else 'before'} the break.")
    return before
