"""The words for why a fault has its status."""

from regdiag.mentions import option
from regdiag.verdicts.assessment import Assessment
from regdiag.verdicts.autocorrelation import Autocorrelation
from regdiag.verdicts.subsample import MOST_ROWS
from regdiag.verdicts.textbook import Rejection

ONCE_CURED = {
    "form": "the formula is mended",
    "stability": "the break is allowed for",
    "stationarity": "the series are differenced",
    "influence": "the outlying rows are allowed for",
    "independence": "the errors' dependence is allowed for",
    "variance": "the unequal variance is allowed for",
}
_NO_CURE = {
    "influence": "No cure is known: check the data, and report how the results depend on it.",
    "instruments": "No option cures that: it takes better instruments.",
}


def why_uncured(assessment: Assessment) -> str:
    if assessment.assumption in _NO_CURE:
        return _NO_CURE[assessment.assumption]
    if assessment.cures:
        return "No cure that was tried removes it."
    if isinstance(assessment.evidence, Rejection) and assessment.assumption in ("independence", "stability"):
        return f"No cure is known for the file's order. To have some tried, add {option('time', placeholder='COLUMN')}."
    return "No cure is known."


def why_harmless(assessment: Assessment) -> str:
    """Nothing where the evidence speaks for itself."""
    name, evidence = assessment.assumption, assessment.evidence
    if assessment.is_allowed_for:
        if isinstance(evidence, Autocorrelation):
            return "That is near enough."
        return "The resistant fit limits that." if name == "influence" else "The standard errors allow for it."
    if isinstance(evidence, Rejection) and assessment.status == "ok":
        if evidence.was_checked:
            return "A check that heavy tails and other faults do not fool finds nothing."
        return "Among so many tests, that may be chance."
    if isinstance(evidence, Rejection) and evidence.was_checked:
        return f"It is too slight to show in a sample of {MOST_ROWS:,} rows."
    is_slight = assessment.status == "caution" and name in ONCE_CURED and name != "influence"
    return "That is too small to matter." if is_slight else ""
