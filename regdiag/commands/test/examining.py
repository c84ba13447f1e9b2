"""Runs the tests on a fit, and the search for what is wrong with it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from regdiag.commands.shared.request import Request
from regdiag.design.lookup import rows_through
from regdiag.design.sample import Sample
from regdiag.diagnostics.battery import TestOutcome, TestSettings, run_tests
from regdiag.diagnostics.collinearity import Collinearity, collinearity
from regdiag.diagnostics.diagnostic import Diagnostic
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.engine.plans import known, together
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.result import Estimation, estimate
from regdiag.mentions import option
from regdiag.numerics.closed_forms import default_lags
from regdiag.options import ModelOptions
from regdiag.report import Status
from regdiag.sources.source import Source
from regdiag.verdicts.break_dates import with_rows_at_breaks
from regdiag.verdicts.column_reader import ColumnReader
from regdiag.verdicts.far_rows import FarRows, find_far_cluster
from regdiag.verdicts.influential_rows import InfluentialRows
from regdiag.verdicts.judgement import Judgement, judge_model
from regdiag.verdicts.model import ModelUnderTest, model_under_test
from regdiag.verdicts.search import diagnose
from regdiag.verdicts.subsample import draw_subsample


@dataclass(frozen=True)
class Examination:
    sample: Sample
    """The rows that were judged. A resistant fit leaves some out."""
    model: FittedModel
    estimates: Estimates
    outcomes: Sequence[TestOutcome]
    collinearity: Collinearity
    influence: InfluentialRows
    estimation: Estimation
    judges_all: bool
    judgement: Judgement


class Examiner:
    """Checks models of one source, and tries cures on it."""

    def __init__(
        self, load: Callable[[ModelOptions], tuple[Request[Any], Sample]], source: Source, models: int
    ) -> None:
        """`models` is the number that share the chance of a false alarm."""
        self._load, self._unused, self._models = load, ColumnReader(source), models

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
        judged, kept = estimation.kept(sample)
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
        checking = model_under_test(
            request.options, judged, kept, estimating, request.alpha, self._unused, self._models
        )
        outcomes, checked = judged.run(
            together(run_tests(model, diagnostics), with_rows_at_breaks(checking)), "Testing"
        )
        if judged is not sample:
            outcomes = [_on_the_printed_fit(each, sample, estimation, model) for each in outcomes]
        collinear = collinearity(kept.fit)
        judgement = judge_model(
            checked,
            outcomes,
            collinear,
            asked,
            partial(self._refit, first=checked),
            cache(lambda: judged.run(infer(kept.fit, CovarianceChoice("hc3")), "Testing")),
        )
        return Examination(
            judged,
            model,
            checked.estimates,
            outcomes,
            collinear,
            checked.influence,
            estimation,
            asked is None,
            judgement,
        )

    def _refit(self, options: ModelOptions, first: ModelUnderTest) -> ModelUnderTest:
        request, sample = self._load(options)
        estimation = sample.run(estimate(sample, request.estimator), "Trying a cure")
        judged, kept = estimation.kept(sample)
        estimating = estimation.estimates() if judged is sample else known(sample.run(estimation.estimates()))
        checking = model_under_test(options, judged, kept, estimating, request.alpha, self._unused, self._models, first)
        return judged.run(with_rows_at_breaks(checking), "Trying a cure")


def _on_the_printed_fit(
    outcome: TestOutcome, sample: Sample, estimation: Estimation, model: FittedModel
) -> TestOutcome:
    """A hypothesis is about the resistant estimates and their errors, not about the rows that they keep."""
    if outcome.diagnostic.name != "hypothesis":
        return outcome
    return sample.run(run_tests(replace(model, estimation=estimation, _shared={}), [outcome.diagnostic]))[0]


def statuses(request: Request[ModelOptions], sample: Sample, estimation: Estimation) -> dict[str, Status]:
    """What each check finds in these very rows, before causes are told from symptoms."""
    checked = sample.run(
        model_under_test(request.options, sample, estimation, estimation.estimates(), request.alpha), "Testing"
    )
    return {name: each.status for name, each in diagnose(checked).assessments.items()}


def far_rows(request: Request[Any], sample: Sample, estimation: Estimation, estimates: Estimates) -> FarRows | None:
    """The far cluster that `test` would find, without its other checks."""
    sample, estimation = estimation.kept(sample)
    fit = estimation.untransformed
    if fit.is_exact:
        return None
    rows = sample.run(draw_subsample(sample.design.spec, fit, request.seed), "Measuring rows")
    model = ModelUnderTest(
        request.options, sample.design, estimation, estimates, rows, InfluentialRows(), None, request.alpha, ()
    )
    found = find_far_cluster(model)
    return found.evidence if found else None


def _rows_before_break(sample: Sample, value: str) -> int:
    before = rows_through(sample, value.strip(), option("break_after"))
    if before in (0, sample.n):
        raise UserError(f"{option('break_after')} {value} leaves no rows {'after' if before else 'before'} the break.")
    return before
