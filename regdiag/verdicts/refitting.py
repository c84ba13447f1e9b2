"""The user's model, and every change of it, fitted to the same source and made into cases."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import Sample, bound, prepare
from regdiag.engine.plans import Plan, all_of, known
from regdiag.engine.runner import Runner
from regdiag.errors import Undefined, UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation, estimate
from regdiag.options import ModelOptions
from regdiag.records import replace
from regdiag.sources.source import Source
from regdiag.traits import Trait
from regdiag.verdicts.answers import measure
from regdiag.verdicts.case import Case, Residuals
from regdiag.verdicts.change import Change, changed
from regdiag.verdicts.checks.variance import jackknife_for
from regdiag.verdicts.outlying import find_outlying
from regdiag.verdicts.question import Question, question_of
from regdiag.verdicts.subsample import draw_subsample
from regdiag.verdicts.unused import Unused


def load(source: Source, runner: Runner, options: ModelOptions, unused: Unused) -> Sample:
    parsed = ParsedFormula(options.model_text(added=getattr(options, "add", None)))
    return prepare(parsed, source, runner, options.chunk_rows, unused.fields, examines_rows=True)


def load_with_unused(source: Source, runner: Runner, options: ModelOptions) -> tuple[Sample, Unused]:
    """With the columns that may give the rows a time or groups, but for any that cannot be read."""
    unused = Unused.of(source, bound(ParsedFormula(options.model_text(added=getattr(options, "add", None))), source))
    with suppress(UserError):
        return load(source, runner, options, unused), unused
    load(source, runner, options, Unused())  # the fault may be in the model's own columns
    readable = []
    for field in unused.fields:
        with suppress(UserError):
            source.load([field], runner)
            readable.append(field.name)
    return load(source, runner, options, Unused(readable)), Unused(readable)


def case_of(
    options: ModelOptions,
    sample: Sample,
    estimation: Estimation,
    alpha: float,
    asking: Question | Sequence[str] = (),
    changes: Sequence[Change] = (),
    unused: Unused | None = None,
    beside: Plan[Any] | None = None,
    kept: tuple[Sample, Estimation] | None = None,
    estimating: Plan[Estimates] | None = None,
    finds_outlying: bool = True,
) -> Case:
    """`asking` is the question, or the terms in focus. `beside` shares the passes over the rows that are judged."""
    judged, checked = kept or estimation.kept(sample)
    fit, is_first = checked.untransformed, not changes
    if estimating is None:
        estimating = estimation.estimates() if judged is sample else known(sample.run(estimation.estimates()))
    plans: list[Plan[Any]] = [
        estimating,
        draw_subsample(sample.design.spec, fit),
        find_outlying(checked, alpha) if is_first and finds_outlying else known(None),
        beside or known(None),
    ]
    estimates, rows, outlying, _ = judged.run(all_of(plans), "Testing" if is_first else "Trying a cure")
    if isinstance(asking, Question):
        question = asking.put_to(sample.design.regressors)
    else:
        question = question_of(estimates.fit, rows.block, asking)
    effects = sample.run(measure(question, estimates.fit, sample.design, changes))
    in_rows = effects if fit is estimates.fit else judged.run(measure(question, fit, sample.design, changes))
    residuals = Residuals(judged, checked, rows, question, in_rows.contrasts(fit), unused or Unused(), alpha, outlying)
    answers = sample.run(effects.answers(estimates, estimation.estimator.covariance, options.confidence_level))
    return Case(options, changes, sample, estimation, estimates, effects, answers, residuals)


class Refitter:
    def __init__(self, source: Source, runner: Runner, given: Case, jackknifed: Estimates | None = None) -> None:
        """`jackknifed` are the given fit's estimates under the covariance of `jackknifing`."""
        self._source, self._runner, self.given = source, runner, given
        self._cases: dict[ModelOptions, Case | UserError | Undefined] = {given.options: given}
        self._fits = {_but_for_the_errors(given.options): given}
        self._jackknifed = jackknifed

    def options(self, changes: Sequence[Change]) -> ModelOptions:
        return changed(self.given.options, self.given.spec.equation, changes)

    def case(self, changes: Sequence[Change]) -> Case:
        """Raises UserError or Undefined if the changes cannot go together, or with these rows."""
        if (options := self.options(changes)) not in self._cases:
            try:
                self._cases[options] = self._fitted(options, changes)
            except (UserError, Undefined) as failure:
                self._cases[options] = failure
        if isinstance(found := self._cases[options], Exception):
            raise found
        return found

    def working(self, changes: Sequence[Change]) -> Case | None:
        """None unless the model keeps the rows and the regressors, and has errors for the effects."""
        try:
            case = self.case(changes)
        except (UserError, Undefined):
            return None
        given, answers = self.given, case.answers
        lost_rows = given.sample.n - case.sample.n  # to lags, or for a blank label
        lost_rows -= case.sample.row_counts.always_treated - given.sample.row_counts.always_treated
        aliased = set(case.estimates.fit.aliased) - set(given.estimates.fit.aliased)
        aliased -= {name for change in changes for name in change.aliases}
        if given.question.has_focus:  # a control's product can spare a column, such as the curve of a rare level
            aliased -= {name for term in case.sample.design.regressors.terms if term.factors[1:] for name in term.names}
        if lost_rows > max(4, given.sample.n / 10) or aliased:
            return None
        has_interval = np.isfinite(answers.margins) | case.estimates.fit.is_exact
        if given.question.has_focus:
            return case if (has_interval & np.isfinite(answers.values)).all() else None
        return None if case.estimates.covariance.undefined and not case.estimates.fit.is_exact else case

    def _fitted(self, options: ModelOptions, changes: Sequence[Change]) -> Case:
        given, key = self.given, _but_for_the_errors(options)
        same = self._fits.get(key)
        if same and options.cov and not same.has(Trait.RESTRICTED):  # minimum distance depends on the covariance
            choice, ready = options.estimator.covariance, self._jackknifed
            is_ready = ready and ready.fit is same.estimates.fit and ready.covariance.kind == choice.kind
            estimates = (
                ready if ready and is_ready else same.sample.run(same.estimation.estimates(choice), "Trying a cure")
            )
            answers = same.sample.run(same.measure.answers(estimates, choice, same.level))
            return replace(same, options=options, changes=changes, estimates=estimates, answers=answers, findings={})
        unused = given.residuals.unused
        sample = load(self._source, self._runner, options, unused)
        estimation = sample.run(estimate(sample, options.estimator), "Trying a cure")
        case = case_of(options, sample, estimation, given.residuals.alpha, given.question, changes, unused)
        self._fits.setdefault(key, case)
        return case


def jackknifing(estimation: Estimation) -> Plan[Estimates | None]:
    """The search nearly always wants these, and beside the tests they take no pass of their own."""
    change = jackknife_for(estimation.estimator.covariance.kind, estimation)
    return estimation.estimates(CovarianceChoice(change.options["cov"])) if change else known(None)


def _but_for_the_errors(options: ModelOptions) -> Hashable:
    names = (field.name for field in fields(options) if field.name not in ("cov", "hac_lags"))
    return (options.model_text(), *(getattr(options, name) for name in names))
