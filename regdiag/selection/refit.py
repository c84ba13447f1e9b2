"""The fit of the model that a search ends with."""

import numpy as np
from msgspec import Struct

from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation, Problem, estimation_class
from regdiag.numerics.arrays import Floats
from regdiag.records import replace
from regdiag.selection.search import Search
from regdiag.traits import Trait

_OVERDISPERSED = 1.5  # at which AIC admits a useless term one time in four


class SubsetFit(Struct, frozen=True):
    estimates: Estimates
    """Of the selected model, or of the full one in its place."""
    estimation: Estimation

    @property
    def overdispersion(self) -> float | None:
        """Pearson's χ² over its degrees of freedom, if it is large enough to mislead a likelihood of counts."""
        excess, has = self.estimation.fit.overdispersion, self.estimation.has
        return excess if has(Trait.FREE_VARIANCE) and not has(Trait.DISTRIBUTION) and excess > _OVERDISPERSED else None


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


def with_coefficients(full: Estimates, coefficients: Floats) -> Estimates:
    """The least-squares fit of the full model, moved to penalised or averaged coefficients.

    Their covariance is that of least squares plus the square of the move, which stands for their bias.
    """
    fit, line = full.fit, full.fit.solution.line
    slopes = coefficients.copy()
    if fit.model.layout.intercept:  # the other columns are centred, and the response too
        slopes[0] += coefficients[0] - replace(line, slopes=coefficients).coefficients[0]
    residuals = fit.solution.r_factor @ np.append(slopes, -1)
    k = np.count_nonzero(coefficients) + (fit.within.rank if fit.within else 0)
    moved = replace(fit, mean=replace(line, slopes=slopes), k=int(k), rss=float(residuals @ residuals), aliased=())
    factor = fit.solution.r_factor[:, :-1]
    step = (factor @ fit.basis.whitener).T @ (factor @ (slopes - line.slopes))
    return Estimates(moved, replace(full.covariance, matrix=full.covariance.matrix + np.outer(step, step)))
