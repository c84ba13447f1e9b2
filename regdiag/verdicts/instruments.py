"""Are the instruments strong, and do they agree? Only better instruments cure either fault."""

from collections.abc import Sequence
from dataclasses import dataclass

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.instruments.anderson_rubin import ConfidenceSet
from regdiag.estimators.instruments.strength import Strength
from regdiag.verdicts.assessment import Assessment, Evidence, not_checked
from regdiag.verdicts.model import ModelUnderTest


@dataclass(frozen=True)
class InstrumentQuality(Evidence):
    strength: Strength | None
    overidentification_p: float | None
    disagree: bool
    robust_set: ConfidenceSet | None


def check_instruments(outcomes: Sequence[TestOutcome], model: ModelUnderTest, alpha: float) -> Assessment:
    """Sargan's test shares the chance of a false alarm with the other checks, so a bare rejection is a caution."""
    results = {each.diagnostic.name: each.result for each in outcomes if each.result}
    evidence = [result.evidence for result in results.values()]
    strength = next((each for each in evidence if isinstance(each, Strength)), None)
    p_value = results["sargan"].p_value if "sargan" in results else None
    if strength is None and p_value is None:
        return not_checked("instruments", "neither first-stage nor sargan was run")
    robust_set = next((each for each in evidence if isinstance(each, ConfidenceSet)), None)
    found = InstrumentQuality(strength, p_value, p_value is not None and p_value < alpha, robust_set)
    if (strength and strength.is_weak) or (p_value is not None and p_value < model.alpha_per_check):
        return Assessment("instruments", "violated", found)
    return Assessment("instruments", "caution" if found.disagree else "ok", found)
