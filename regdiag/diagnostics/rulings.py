"""From tests to a status for each assumption."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from regdiag.diagnostics.battery import TestOutcome
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.report import Status

TESTED_ASSUMPTIONS = ("form", "variance", "independence", "stability", "normality")

# RESET's robust form is a test of its own. Box-Cox bends the response to even out the variance as well as the mean.
_WITHOUT_A_ROBUST_FORM = ("reset", "box-cox")


@dataclass(frozen=True)
class Ruling:
    status: Status
    witness: TestOutcome | None
    """The test that says most; for an assumption that was not checked, one that was skipped."""
    excuse: Literal["", "allowed for", "unequal variance"] = ""
    """Why a rejection is only a caution."""
    robust_form: TestOutcome | None = None
    """Of a witness that unequal variance may have fooled, where that form is a test of its own."""

    @property
    def fails(self) -> bool:
        """Whether the assumption is untrue, even if the covariance allows for that."""
        return self.status in ("violated", "caution") and self.excuse != "unequal variance"


def rule(
    assumption: str,
    outcomes: Sequence[TestOutcome],
    choice: CovarianceChoice,
    alpha: float,
    has_lagged_response: bool = False,
) -> Ruling:
    own = [each for each in outcomes if each.diagnostic.assumption == assumption]
    if decisive := [each for each in own if each.is_decisive]:
        return Ruling("violated", decisive[0])
    ran = sorted((each for each in own if each.result), key=_weight_of_evidence)
    if not ran:
        return Ruling("not_checked", next(iter(own), None))
    is_suspect = any(each.diagnostic.assumption == "variance" and each.rejects(alpha) for each in outcomes)
    rejecting = [each for each in ran if each.p_adjusted < alpha]
    if not rejecting:
        trusted = [each for each in ran if not (is_suspect and each.diagnostic.name == "reset")]
        return Ruling("ok", (trusted or ran)[0])
    if assumption == "normality":
        return Ruling("caution", rejecting[0])
    # With no robust form beside it, RESET under a robust covariance is its own.
    is_own_proof = choice.is_robust and all(each.diagnostic.name != "reset-robust" for each in ran)
    standing = [
        each
        for each in rejecting
        if not is_suspect
        or _holds_under_unequal_variance(each, alpha)
        or (is_own_proof and each.diagnostic.name == "reset")
    ]
    if not standing:
        robust = (
            each for each in ran if (rejecting[0].diagnostic.name, each.diagnostic.name) == ("reset", "reset-robust")
        )
        return Ruling("caution", rejecting[0], "unequal variance", next(robust, None))
    if _is_allowed_for(assumption, choice, has_lagged_response):
        return Ruling("caution", standing[0], "allowed for")
    return Ruling("violated", standing[0])


def _is_allowed_for(assumption: str, choice: CovarianceChoice, has_lagged_response: bool) -> bool:
    """Beside a lag of the response, autocorrelation biases the estimates, which no covariance repairs."""
    if assumption == "independence":
        return choice.kind == "hac" and choice.lags != 0 and not has_lagged_response
    return assumption == "variance" and choice.is_robust


def _weight_of_evidence(outcome: TestOutcome) -> tuple[float, float]:
    """The strongest first, even among p-values that have underflowed to zero."""
    assert outcome.result
    return outcome.result.p_value, -outcome.result.statistic


def _holds_under_unequal_variance(outcome: TestOutcome, alpha: float) -> bool:
    assert outcome.result
    if "robust_p_value" not in outcome.result.details:
        return outcome.diagnostic.name not in _WITHOUT_A_ROBUST_FORM
    robust_p = outcome.result.details["robust_p_value"]
    return robust_p is not None and bool(robust_p < alpha)
