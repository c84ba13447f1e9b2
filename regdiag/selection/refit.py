"""The fit of the model that a search ends with."""

from dataclasses import dataclass

from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation, Problem, estimation_class
from regdiag.selection.search import Search
from regdiag.traits import Trait

_OVERDISPERSED = 1.5  # at which AIC admits a useless term one time in four


@dataclass(frozen=True)
class SubsetFit:
    estimates: Estimates
    """Of the selected model, or of the full one in its place."""
    estimation: Estimation

    @property
    def overdispersion(self) -> float | None:
        """Pearson's χ² over its degrees of freedom, if it is large enough to mislead a likelihood of counts."""
        excess = self.estimation.fit.overdispersion
        return excess if self.estimation.has(Trait.COUNTS) and excess > _OVERDISPERSED else None


def refit(sample: Sample, found: Search) -> Plan[SubsetFit]:
    """A penalty, an average or a model of absorbed effects alone gets the full model, with classical errors."""
    result, estimator, problem = found.result, found.settings.estimator, Problem.of(sample)
    is_full = result.has_own_coefficients or found.keeps_only_effects
    if not is_full:
        problem = problem._replace(
            model=sample.design.model_of(result.selected.space.equation_of(result.selected.terms))
        )
    estimation = yield from estimation_class(estimator).of(estimator, problem)
    return SubsetFit((yield from estimation.estimates(CovarianceChoice() if is_full else None)), estimation)
