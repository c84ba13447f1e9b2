"""What the textbook tests add to an assessment. They decide only where the user has told them something that the checks
do not know: the date of a break, further terms, or that the file is in time order. They also see every row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.stability.chow import KnownBreak
from regdiag.options import TestOptions
from regdiag.verdicts.assessment import (
    SLIGHT_SHARE,
    Assessment,
    Cure,
    Evidence,
    NothingFound,
    Remedy,
    Stage,
    nothing_found,
)
from regdiag.verdicts.coverage import allows_autocorrelation
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.rewriting import with_terms
from regdiag.verdicts.stability import change_after

_INFORMED = ("chow", "conditional-moment", "zheng")


@dataclass(frozen=True)
class Rejection(Evidence):
    title: str
    equation: str
    p_value: float
    was_checked: bool = False
    """Whether a check of the same assumption ran, and found nothing."""


def weigh_tests(assessment: Assessment, outcomes: Sequence[TestOutcome], model: ModelUnderTest) -> Assessment:
    name, was_checked = assessment.assumption, assessment.status != "not_checked"
    own = [each for each in outcomes if each.diagnostic.assumption == name and each.p_adjusted >= 0]
    if not own or name == "stationarity" or (was_checked and not isinstance(assessment.evidence, NothingFound)):
        return assessment
    rejecting = sorted(
        (each for each in own if each.p_adjusted < model.familywise_alpha), key=lambda each: each.p_adjusted
    )
    if not rejecting:
        return nothing_found(name)
    if _is_allowed_for(name, model):
        # Clusters allow for nothing across units, but no effect of that on the slopes' errors was found.
        sums_periods = model.estimates.covariance.periods
        within = [each for each in rejecting if each.diagnostic.name != "pesaran-cd" or sums_periods]
        return Assessment(name, "caution", _rejection((within or rejecting)[0]), is_allowed_for=bool(within))
    is_sampled = was_checked and model.subsample.n < model.subsample.fit.n
    for each in rejecting:
        was_missed = is_sampled and name == "form" and _share_explained(each, model.subsample.fit.n) > SLIGHT_SHARE
        decides = not was_checked or each.diagnostic.name in _INFORMED
        if was_missed or (decides and _robust_p(each) < model.alpha_per_check / len(own)):
            return Assessment(name, "violated", _rejection(each), _cures(each, model))
    evidence = replace(_rejection(rejecting[0]), was_checked=was_checked)
    return replace(assessment, status="caution" if is_sampled else "ok", evidence=evidence)


def _is_allowed_for(assumption: str, model: ModelUnderTest) -> bool:
    covariance = model.estimates.covariance
    if assumption == "independence":
        return allows_autocorrelation(model.subsample, covariance)
    return assumption == "variance" and covariance.kind != "classical"


def _cures(outcome: TestOutcome, model: ModelUnderTest) -> list[Cure]:
    """The very terms that the test found missing."""
    assert outcome.result
    options, evidence, equation = model.options, _rejection(outcome), model.spec.equation
    if isinstance(dated := outcome.result.evidence, KnownBreak):
        return [replace(each, evidence=evidence) for each in change_after(model, dated.rows_before)]
    if outcome.diagnostic.optional_option == "add" and isinstance(options, TestOptions) and options.add:
        return [Cure("form", evidence, Remedy(with_terms(equation, [options.add])), Stage.MEAN, options.add)]
    return []


def _rejection(outcome: TestOutcome) -> Rejection:
    assert outcome.result
    return Rejection(outcome.diagnostic.title, outcome.result.equation, outcome.result.p_value)


def _share_explained(outcome: TestOutcome, n: int) -> float:
    """Roughly, of the residual variance, by the terms that an F or a χ² adds."""
    assert outcome.result
    result = outcome.result
    return result.statistic / n * {"F": math.prod(result.df[:1]), "chi2": 1}.get(result.distribution, 0)


def _robust_p(outcome: TestOutcome) -> float:
    """The larger of the test's own p and that of its form for unequal variance, if it has one."""
    assert outcome.result
    return max(outcome.result.p_value, outcome.result.robust_p_value or 0.0)
