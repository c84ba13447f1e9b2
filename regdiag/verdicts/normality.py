"""Are the errors normal? Only forecast intervals and very small samples need that, so it is a caution at most."""

from collections.abc import Sequence
from dataclasses import dataclass

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.normality.shape import Shape
from regdiag.verdicts.assessment import Assessment, Evidence, not_checked, nothing_found
from regdiag.verdicts.model import ModelUnderTest

FEW_DF = 30


@dataclass(frozen=True)
class NonNormal(Evidence):
    skewness: float
    kurtosis: float
    has_few_rows: bool


def check_normality(outcomes: Sequence[TestOutcome], model: ModelUnderTest, alpha: float) -> Assessment:
    if model.options.family:
        return not_checked("normality", "this model does not assume it")
    df_residual = model.estimation.fit.df_residual
    own = [each for each in outcomes if each.diagnostic.assumption == "normality"]
    for each in own:
        if each.result and each.rejects(alpha) and isinstance(shape := each.result.evidence, Shape):
            return Assessment("normality", "caution", NonNormal(shape.skewness, shape.kurtosis, df_residual < FEW_DF))
    if any(each.result for each in own):
        return nothing_found("normality")
    return not_checked("normality", str(own[0].skipped) if own else "no test of it was run")
