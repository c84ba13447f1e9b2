"""Instruments that are weak, or that disagree. Only better instruments cure either fault."""

from functools import partial

import numpy as np

from regdiag.diagnostics.instruments.anderson_rubin import ConfidenceSet, confidence_set
from regdiag.diagnostics.instruments.validity import overidentification, stages_of
from regdiag.engine.plans import attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimators.instruments.strength import strengths
from regdiag.formatting import p_clause
from regdiag.numerics.arrays import Bools
from regdiag.records import replace
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, not_checked

_NO_CURE = "Only better instruments can cure that."


class Instruments(Check):
    """They are weak if the effective F implies too much bias or too little coverage, and disagree if Hansen's J
    rejects. Both use robust errors, and any clusters that the other checks found. Where they are weak, the checked
    limits are Anderson and Rubin's, and there are none unless those make one bounded interval."""

    assumption, stage, share_of_alpha = "instruments", Stage.ERRORS, 0.3
    needs, needs_residuals = frozenset({Trait.INSTRUMENTS}), False

    def find(self, case: Case, alpha: float) -> Finding | None:
        stages, choice = stages_of(case.estimation), case.options.estimator.covariance
        choice = choice if choice.is_robust else CovarianceChoice("hc1")
        found, agreement = case.sample.run(
            together(attempt(strengths(stages, choice)), attempt(overidentification(stages, choice)))
        )
        if isinstance(found, Undefined):
            return not_checked(str(found))
        weakest = min(found, key=lambda strength: (not strength.is_weak, strength.f))
        text = f"They are {'weak' if weakest.is_weak else 'strong enough'} for {weakest.term} ({weakest.evidence})."
        p_value = np.nan if isinstance(agreement, Undefined) else agreement.p_value
        if is_doubtful := p_value < case.residuals.alpha:
            text = f"{text} They disagree, so some may be invalid ({p_clause(p_value)})."
        if weakest.is_weak:
            limits = None if found[1:] else case.sample.run(attempt(confidence_set(stages, choice, case.level)))
            weak = _weak(case, text, limits if isinstance(limits, ConfidenceSet) else None)
            # Instruments that disagree make the set narrow, since no value fits them well.
            return replace(weak, is_unknown=bool(is_doubtful and weak.instead))
        if p_value < alpha:
            return Finding(text, overturns=case.every_effect, is_unknown=True, no_cure=_NO_CURE)
        if is_doubtful:
            return Finding(text, "caution")
        return no_fault(text if np.isnan(p_value) else f"{text} They agree ({p_clause(p_value)}).")


def _weak(case: Case, text: str, robust: ConfidenceSet | None) -> Finding:
    if robust:
        text = f"{text} {robust.sentence.replace('The', 'With robust errors, the', 1)}"
    is_endogenous = np.isin(case.question.names, [robust.term] if robust else [])
    if robust and is_endogenous.any() and np.isfinite(robust.limits).all():
        return Finding(text, overturns=is_endogenous, instead=partial(_within, robust, is_endogenous))
    return Finding(text, overturns=case.every_effect, no_cure=_NO_CURE)


def _within(robust: ConfidenceSet, is_endogenous: Bools, mended: Case) -> Answers:
    (low, high), answers = robust.limits, mended.answers
    return replace(
        answers, low=np.where(is_endogenous, low, answers.low), high=np.where(is_endogenous, high, answers.high)
    )
