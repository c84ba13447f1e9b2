"""What a tobit's estimates rest on, beyond their mean."""

import math
from typing import ClassVar

from regdiag.diagnostics.needs import CENSORED
from regdiag.estimation.glm.families import Family
from regdiag.formatting import p_clause
from regdiag.mentions import option
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import SPOILS, Check, Finding, Stage, no_fault, not_checked


class _CensoredErrors(Check):
    stage, share_of_alpha, needs = Stage.TESTS, 0.1, frozenset({Trait.CENSORED})
    fault: ClassVar[str]
    mimic: ClassVar[str]
    """The other fault, which sets off this test too."""

    def find(self, case: Case, alpha: float) -> Finding | None:
        tests = {test.diagnostic.assumption: test for test in case.outcomes if CENSORED in test.diagnostic.needs}
        test = tests.get(self.assumption)
        if not (test and test.result):
            return not_checked(str(test.skipped) if test else "no test of it was run")
        if test.result.p_value >= alpha:
            return no_fault()
        seen = f"{self.fault} ({p_clause(test.result.p_value)})"
        rejections = [other.result for other in tests.values() if other.result and other.result.p_value < alpha]
        if test.result.statistic < max(result.statistic for result in rejections):
            return Finding(f"{seen}, or {self.mimic} it seem so.", "caution")
        is_large, rivals = test.result.statistic > SPOILS * case.sample.n, _rivals(case)
        if not (is_large or rivals):
            return Finding(f"{seen}, but only slightly.", "caution")
        overturns = None if rivals else case.every_effect
        return Finding(f"{seen}, which biases a tobit.", changes=rivals, spoils=is_large, overturns=overturns)


def _rivals(case: Case) -> list[Change]:
    """Models of the observed mean alone. A straight one would predict beyond the limits."""
    link, response = case.rows.fit.link, case.rows.response
    assert isinstance(link, Family)
    plain = {"lower": None, "upper": None, "cov": "hc3"}
    if (link.observed(response) != response).any():  # a rival would take those values as they are
        return []
    if case.question.has_focus:
        return [Change("least squares on the observed response", options={"family": None, **plain})]
    poisson = Change(option("family", "poisson"), options={"family": "poisson", **plain})
    return [poisson] if link.bounds == (0, math.inf) else []


class CensoredVariance(_CensoredErrors):
    """For a tobit, `censored-variance` decides. The effects are on the observed response, so the cure models only its
    mean: by least squares under a focus, and otherwise by Poisson's, if the one limit is zero."""

    assumption, fault = "variance", "The spread before censoring is uneven"
    mimic = "errors that are not normal make"


class CensoredNormality(_CensoredErrors):
    """For a tobit, `censored-normality` decides, with the same cure."""

    assumption, fault = "normality", "The errors before censoring are not normal"
    mimic = "their uneven spread makes"
