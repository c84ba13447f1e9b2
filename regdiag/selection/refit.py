"""The fit of the model that a search ends with."""

from dataclasses import dataclass

from regdiag.design.design import Design
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import column_weights
from regdiag.estimation.linear import fit_linear
from regdiag.selection.search import Search

_OVERDISPERSED = 1.5  # at which AIC admits a useless term one time in four


@dataclass(frozen=True)
class SubsetFit:
    estimates: Estimates
    """Of the selected model, or of the full one in its place."""
    method: str
    overdispersion: float | None = None
    """Pearson's χ² over its degrees of freedom, if it is large enough to mislead a Poisson likelihood."""


def refit(design: Design, n: int, found: Search, choice: CovarianceChoice) -> Plan[SubsetFit]:
    """A penalty, an average or a model of absorbed effects alone gets the full model, with classical errors."""
    result, family, weighting = found.result, found.settings.family, column_weights(design)
    if result.has_own_coefficients or found.keeps_only_effects:
        model, choice = design.model, CovarianceChoice()
    else:
        model = design.model_of(result.selected.space.equation_of(result.selected.terms))
    if family is None:
        fit = yield from fit_linear(model, weighting)
        return SubsetFit((yield from infer(fit, choice)), "wls" if weighting else "ols")
    from regdiag.estimation.glm.fitting import fit_glm  # slow to load

    glm = yield from fit_glm(model, family, weighting, n)
    is_overdispersed = family == "poisson" and glm.dispersion > _OVERDISPERSED
    return SubsetFit((yield from infer(glm, choice)), family, glm.dispersion if is_overdispersed else None)
