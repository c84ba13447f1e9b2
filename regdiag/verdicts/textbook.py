"""What the textbook tests add to an assessment. They decide only where the user has told them something that the checks
do not know: the date of a break, further terms, or that the file is in time order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regdiag.diagnostics.battery import TestOutcome
from regdiag.verdicts.assessment import Assessment, Evidence, NothingFound, nothing_found
from regdiag.verdicts.model import CheckedModel

_INFORMED = ("chow", "conditional-moment", "zheng")


@dataclass(frozen=True)
class Rejection(Evidence):
    title: str
    equation: str
    p_value: float


def weigh_tests(
    assessment: Assessment, outcomes: Sequence[TestOutcome], model: CheckedModel, alpha: float
) -> Assessment:
    name, was_checked = assessment.assumption, assessment.status != "not_checked"
    own = [each for each in outcomes if each.diagnostic.assumption == name and each.result]
    if not own or name == "stationarity" or (was_checked and not isinstance(assessment.evidence, NothingFound)):
        return assessment
    rejecting = sorted((each for each in own if each.p_adjusted < alpha), key=lambda each: each.p_adjusted)
    if not rejecting:
        return nothing_found(name)
    covariance = model.estimates.covariance
    allows_dependence = bool(covariance.clusters) or covariance.kind in ("hac", "ewc")
    if {"variance": covariance.kind != "classical", "independence": allows_dependence}.get(name):
        # Clusters allow for nothing across units, but no effect of that on the slopes' errors was found.
        within = [each for each in rejecting if each.diagnostic.name != "pesaran-cd" or covariance.kind == "hac"]
        return Assessment(name, "caution", _rejection((within or rejecting)[0]), is_allowed_for=bool(within))
    for each in rejecting:
        if (not was_checked or each.diagnostic.name in _INFORMED) and _robust_p(each) < model.alpha / len(own):
            return Assessment(name, "violated", _rejection(each))
    is_slight = was_checked and model.rows.n < model.rows.fit.n
    return replace(assessment, status="caution" if is_slight else "ok", evidence=_rejection(rejecting[0]))


def _rejection(outcome: TestOutcome) -> Rejection:
    assert outcome.result
    return Rejection(outcome.diagnostic.title, outcome.result.equation, outcome.result.p_value)


def _robust_p(outcome: TestOutcome) -> float:
    """The larger of the test's own p and that of its form for unequal variance, if it has one."""
    assert outcome.result
    return max(outcome.result.p_value, outcome.result.robust_p_value or 0.0)
