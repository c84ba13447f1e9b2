"""Instruments that are weak, or that disagree. Only better instruments cure either fault."""

from dataclasses import replace
from functools import partial

import numpy as np

from regdiag.diagnostics.instruments.anderson_rubin import ConfidenceSet
from regdiag.estimators.instruments.strength import Strength
from regdiag.numerics.arrays import Bools
from regdiag.phrasing import p_clause
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, not_checked


class Instruments(Check):
    """The robust effective F implies too much bias or too little coverage, or Sargan's test rejects. Where the
    instruments are weak, the checked limits are Anderson and Rubin's."""

    assumption, stage, share_of_alpha = "instruments", Stage.TESTS, 0.3
    needs, needs_residuals = frozenset({Trait.INSTRUMENTS}), False

    def find(self, case: Case, alpha: float) -> Finding | None:
        results = {test.diagnostic.name: test.result for test in case.outcomes if test.result}
        evidence = [result.evidence for result in results.values()]
        strength = next((found for found in evidence if isinstance(found, Strength)), None)
        robust = next((found for found in evidence if isinstance(found, ConfidenceSet)), None)
        p_value = results["sargan"].p_value if "sargan" in results else np.nan
        if strength is None and np.isnan(p_value):
            return not_checked("neither first-stage nor sargan was run")
        parts = []
        if strength:
            quality = "weak" if strength.is_weak else "strong enough"
            parts.append(f"They are {quality} for {strength.term} ({strength.evidence}).")
        if not np.isnan(p_value):
            agreement = "disagree, so some may be invalid" if p_value < case.residuals.alpha else "agree"
            parts.append(f"They {agreement} ({p_clause(p_value)}).")
        if p_value < alpha:
            return Finding(" ".join(parts), overturns=case.every_effect)
        if strength and strength.is_weak:
            is_endogenous = np.isin(case.question.names, [strength.term])
            instead = partial(_within, robust, is_endogenous) if robust and np.isfinite(robust.limits).all() else None
            overturns = is_endogenous if instead and is_endogenous.any() else case.every_effect
            text = " ".join([*parts, *([robust.sentence] if robust else [])])
            return Finding(text, overturns=overturns, instead=instead if is_endogenous.any() else None)
        return Finding(" ".join(parts), "caution") if p_value < case.residuals.alpha else no_fault(" ".join(parts))


def _within(limits: ConfidenceSet, is_endogenous: Bools, mended: Case) -> Answers:
    low, high = limits.limits
    answers = mended.answers
    return replace(
        answers, low=np.where(is_endogenous, low, answers.low), high=np.where(is_endogenous, high, answers.high)
    )
