"""The checks that rest on the textbook tests."""

import numpy as np

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.collinearity import has_f_without_t
from regdiag.diagnostics.normality.shape import Shape
from regdiag.diagnostics.stability.chow import KnownBreak
from regdiag.formatting import listing, number, p_clause
from regdiag.traits import Trait
from regdiag.verdicts.break_dates import Break
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage, does_not_arise, no_fault, not_checked
from regdiag.verdicts.checks.breaks import addition_for
from regdiag.verdicts.coverage import allows_autocorrelation
from regdiag.verdicts.wandering import is_calendar

_HIGH_VIF = 10


class _Told(Check):
    """A test decides where the user has told it something that the checks do not know."""

    stage, share_of_alpha = Stage.TESTS, 0.3

    def tests(self, case: Case) -> list[TestOutcome]:
        return [
            test for test in case.outcomes if test.diagnostic.assumption == self.assumption and test.p_adjusted >= 0
        ]

    def changes(self, case: Case, test: TestOutcome) -> list[Change]:
        return []

    def find(self, case: Case, alpha: float) -> Finding | None:
        tests = self.tests(case)
        for test in sorted(tests, key=lambda test: test.p_adjusted):
            assert test.result
            if max(test.result.p_value, test.result.robust_p_value or 0) < alpha / len(tests):
                text = f"{test.diagnostic.title} rejects: {test.result.equation}, {p_clause(test.result.p_value)}."
                return self.fault(case, text, test)
        return no_fault() if tests else None

    def fault(self, case: Case, text: str, test: TestOutcome) -> Finding:
        changes = [] if case.spec.equation.mean else self.changes(case, test)
        return Finding(text, changes=changes, spoils=True)


class StatedTerms(_Told):
    """`conditional-moment` and `zheng` decide when you ask for them. The cure is the terms of `--add`."""

    assumption = "form"

    def tests(self, case: Case) -> list[TestOutcome]:
        return [test for test in super().tests(case) if test.diagnostic.name in ("conditional-moment", "zheng")]

    def changes(self, case: Case, test: TestOutcome) -> list[Change]:
        added = case.spec.model_text.added
        return [Change(added, [added])] if added and test.diagnostic.optional_option == "add" else []


class StatedBreak(_Told):
    """`chow` decides for the date that you give it, and without `--time` so does any test of a break that you name."""

    assumption = "stability"

    def tests(self, case: Case) -> list[TestOutcome]:
        return [test for test in super().tests(case) if test.diagnostic.name == "chow" or not case.rows.is_series]

    def changes(self, case: Case, test: TestOutcome) -> list[Change]:
        dated = test.result and test.result.evidence
        if not (isinstance(dated, KnownBreak) and case.rows.is_series) or case.rows.is_sampled:
            return []
        numbers = [variable for variable in case.variables if not variable.levels and variable.is_straight]
        slopes = [v for v in numbers if v.is_trend or not is_calendar(v.node, case.spec)]
        return [addition_for(case, Break(dated.rows_before, slopes)).change]


class StatedOrder(_Told):
    """Without `--time`, a serial test that you name decides, in the file's order."""

    assumption = "independence"

    def tests(self, case: Case) -> list[TestOutcome]:
        return [] if case.rows.is_series or case.spec.unit else super().tests(case)

    def fault(self, case: Case, text: str, test: TestOutcome) -> Finding:
        if allows_autocorrelation(case.rows, case.estimates.covariance):
            return Finding(f"{text} The errors allow for it.", "caution")
        return Finding(text, spoils=True, overturns=case.every_effect)


class Normality(Check):
    """By the tests of normality. Only forecast intervals and very small samples need it: a caution at most."""

    assumption, stage, share_of_alpha = "normality", Stage.TESTS, 1.0
    needs_residuals = False

    def find(self, case: Case, alpha: float) -> Finding | None:
        if case.has(Trait.CENSORED):
            return None
        if case.has(Trait.LINK) or case.has(Trait.QUANTILE) or len(np.unique(case.rows.response)) <= 2:
            return does_not_arise("this model does not assume it")
        own = [test for test in case.outcomes if test.diagnostic.assumption == "normality"]
        for test in own:
            if test.result and test.rejects(alpha) and isinstance(shape := test.result.evidence, Shape):
                is_slight = abs(shape.skewness) < 0.5 and abs(shape.kurtosis - 3) < 0.5
                cost = "That matters only far in the tails." if is_slight else "Normal forecast intervals do not hold."
                return Finding(f"Skewness {shape.skewness:.2f}, kurtosis {shape.kurtosis:.1f}. {cost}", "caution")
        if any(test.result for test in own):
            return no_fault()
        return not_checked(str(own[0].skipped) if own else "no test of it was run")


class Collinearity(Check):
    """A variable's VIF is above 10, with its columns taken together, or a term is aliased. That costs precision and
    biases nothing: a caution at most."""

    assumption, stage, share_of_alpha = "collinearity", Stage.TESTS, 1.0
    needs_residuals = False

    def find(self, case: Case, alpha: float) -> Finding | None:
        fit = case.residuals.estimation.fit
        inflated = sorted(case.residuals.collinearity.variables, key=lambda variable: -variable.per_column)
        if not (inflated or fit.aliased):
            return does_not_arise("the model has no regressors to compare")
        if case.has(Trait.INSTRUMENTS) and not fit.aliased:
            return does_not_arise("under instruments, the first-stage F measures it")
        # A column and its square are one variable, and collinear controls cost the focus nothing.
        pooled = {
            term.label
            for variable in case.variables
            if variable.own_terms[1:]
            for term in variable.own_terms
            if case.question.derived
        }
        controls = {v.text for v in case.variables if not case.question.is_about(v.node)}
        high = [v for v in inflated if v.per_column > _HIGH_VIF and v.term not in pooled | controls]
        parts = [f"The other terms explain {listing(fit.aliased)} exactly."] if fit.aliased else []
        if high:
            vif, others = high[0].per_column, [variable.term for variable in high[1:]]
            parts.append(
                f"{high[0].term} has VIF {number(vif)}, which makes its error {number(vif**0.5, 2)} times as large."
            )
            parts += [f"Also above {_HIGH_VIF}: {listing(others)}."] if others else []
            if has_f_without_t(case.estimates, alpha):
                parts.append("The regressors are significant together (F), but not one of them is alone (t).")
        return Finding(" ".join(parts), "caution") if parts else no_fault()
