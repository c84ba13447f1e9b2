"""From the path of cures to a verdict on each assumption: which faults are causes, and which are symptoms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regdiag.options import ModelOptions
from regdiag.phrasing import listing
from regdiag.report import Status
from regdiag.verdicts.assessment import Assessment, Stage
from regdiag.verdicts.impact import describe_impact
from regdiag.verdicts.instruments import InstrumentQuality
from regdiag.verdicts.reasons import ONCE_CURED, why_harmless, why_uncured
from regdiag.verdicts.search import Step
from regdiag.verdicts.sentences import describe
from regdiag.verdicts.stationarity import UnitRoot
from regdiag.verdicts.textbook import Rejection

ASSUMPTIONS = (
    *("form", "variance", "independence", "stability", "normality", "collinearity", "influence"),
    *("stationarity", "instruments", "forecasts"),
)
_SET_OFF_BY = {
    "form": ("stability", "stationarity", "influence", "independence", "variance"),
    "stability": ("form", "stationarity", "influence", "independence"),
    "independence": ("form", "stability", "stationarity"),
    "variance": ("form", "stability", "stationarity", "influence", "independence"),
}
"""The faults that make a textbook test of another assumption reject."""


@dataclass(frozen=True)
class Verdict:
    """On one assumption."""

    name: str
    status: Status
    finding: str
    cured: ModelOptions | None = None
    """The model with this fault's cure, and the cures before it."""
    explained_by: str | None = None
    is_notable: bool = True
    """False where the finding says no more than that nothing is wrong."""


def judge(assessment: Assessment, steps: Sequence[Step], alpha: float) -> Verdict:
    """`assessment` is of the user's own model."""
    name, seen = assessment.assumption, describe(assessment.evidence)
    if own := [step for step in steps if step.cure.assumption == name]:
        return _on_the_path(assessment, own, steps, alpha)
    later = [step.after.assessments[name] for step in steps if name in step.after.assessments]
    if isinstance(assessment.evidence, Rejection) and not assessment.is_allowed_for:
        causes = [step.cure.assumption for step in steps if step.cure.assumption in _SET_OFF_BY.get(name, ())]
        if causes:
            return Verdict(
                name, "caution", f"{seen} The fault of {causes[0]} can do that alone.", explained_by=causes[0]
            )
    if assessment.status != "violated":
        is_notable = assessment.status != "ok" or isinstance(
            assessment.evidence, Rejection | UnitRoot | InstrumentQuality
        )
        return Verdict(name, assessment.status, f"{seen} {why_harmless(assessment)}".strip(), is_notable=is_notable)
    if isinstance(assessment.evidence, Rejection) or not later or later[-1].status == "violated":
        return Verdict(name, "violated", f"{seen} {why_uncured(assessment)}")
    faulty = [assessment, *later]
    last = max(j for j, each in enumerate(faulty) if each.status == "violated")
    if later[-1].is_allowed_for and steps[last].cure.remedy.formula:  # which leaves the covariance as it was
        cause = steps[last].cure.assumption
        finding = f"{seen} The errors allow for what is left once {ONCE_CURED[cause]}."
        return Verdict(name, "caution", finding, explained_by=cause)
    if later[-1].is_allowed_for:
        finding = f"{seen} That is allowed for with {steps[last].cure.label}."
        return Verdict(name, "violated", finding, steps[last].after.model.options)
    gone = max(j for j, each in enumerate(faulty) if each.status == "violated" or each.is_allowed_for)
    cause = steps[gone].cure.assumption
    return Verdict(name, "caution", f"{seen} It no longer shows once {ONCE_CURED[cause]}.", explained_by=cause)


def may_be_chance(verdict: Verdict) -> Verdict:
    """For one that does not survive correction across a set of models."""
    if verdict.status != "violated":
        return verdict
    return replace(verdict, status="caution", finding=f"{verdict.finding} Among so many models, that may be chance.")


def _on_the_path(assessment: Assessment, own: Sequence[Step], steps: Sequence[Step], alpha: float) -> Verdict:
    first, name = own[0], assessment.assumption
    parts = [describe(first.cure.evidence), describe_impact(first, alpha, steps[0].before.model.estimates)]
    if own[1:]:
        parts.append(f"It also takes {listing([step.cure.label for step in own[1:]])}.")
    cured = own[-1].after.model.options
    # One fault of the mean can hide another, and so can the noisiest rows.
    # Anything else that shows only in a later model is that model's fault.
    earlier = steps[: steps.index(first)]
    was_hidden = all(step.cure.stage <= Stage.MEAN or step.cure.adds_weights for step in earlier)
    if assessment.status == "violated" or not earlier or (first.cure.stage <= Stage.MEAN and was_hidden):
        return Verdict(name, "violated", " ".join(parts), cured)
    cause = earlier[-1].cure.assumption
    return Verdict(name, "caution", f"This shows once {ONCE_CURED[cause]}. {' '.join(parts)}", cured)
