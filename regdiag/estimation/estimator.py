"""Chooses and combines the estimators: weights or FGLS outside, and a linear, restricted or nonlinear mean inside.

Each of the rarer ones is imported where it is used, for a quick start.
"""

import math
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import TYPE_CHECKING

from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, attempt, known, together
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Weighting
from regdiag.estimation.covariance import CovarianceChoice, is_one_pass
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.fgls import MAX_ITERATIONS, Fgls, FglsChoice, has_settled, model_variance, rows_floored
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.nonlinear.choice import NonlinearChoice
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.restrictions import minimum_distance, read_restrictions, restricted_least_squares
from regdiag.mentions import option

if TYPE_CHECKING:
    from regdiag.estimation.ar1 import Ar1
    from regdiag.estimation.glm.fitting import GlmFit
    from regdiag.estimation.instruments import TwoStageFit


@dataclass(frozen=True)
class Estimator:
    covariance: CovarianceChoice
    fgls: FglsChoice | None = None
    restrict: str | None = None
    restrict_method: str = "rls"
    nonlinear: NonlinearChoice | None = None
    ar1: bool = False
    resistant: bool = False
    family: str | None = None
    """logit, probit or poisson."""
    seed: int = 0


@dataclass(frozen=True)
class Estimation:
    estimator: Estimator
    fit: RegressionFit
    fgls: Fgls | None = None
    unrestricted: RegressionFit | None = None
    own_estimates: Estimates | None = None
    """Minimum distance and the resistant fit bring their covariances with them."""
    ar1: "Ar1 | None" = None
    stages: "TwoStageFit | None" = None
    glm: "GlmFit | None" = None
    """The fit again, if it is by maximum likelihood."""

    @property
    def method(self) -> str:
        if self.estimator.family:
            return self.estimator.family
        if self.estimator.resistant:
            return "mm"
        if self.stages:
            return "2sls"
        if self.ar1:
            return "ar1"
        if self.estimator.nonlinear:
            return "nlls"
        if self.estimator.restrict:
            return self.estimator.restrict_method
        return "fgls" if self.fgls else "wls" if self.fit.weighting else "ols"

    def estimates(self) -> Plan[Estimates]:
        """A plan, so that the covariance can share its pass with whatever else a command needs."""
        return known(self.own_estimates) if self.own_estimates else infer(self.fit, self.estimator.covariance)

    def estimates_with_check(self) -> Plan[tuple[Estimates, Estimates | None]]:
        """With the more cautious errors that stand beside them: hc3 beside classical ones, and cr3 beside cr1."""
        choice, fit = self.estimator.covariance, self.fit
        has_free_variance = not (self.glm and self.glm.likelihood.family.is_binary)
        if choice.kind == "classical" and has_free_variance and not self.own_estimates:
            return (yield from together(self.estimates(), infer(fit, CovarianceChoice("hc3"))))
        estimates = yield from self.estimates()
        # For other estimators the jackknife proper would take a refit for each cluster.
        has_jackknife = self.method in ("ols", "wls", "fgls", "rls", "ar1") and not estimates.covariance.undefined
        if choice.kind != "cluster" or len(choice.clusters) > 1 or not has_jackknife:
            return estimates, None
        if not is_one_pass(fit.n, estimates.covariance.clusters[0], fit.basis.rank):
            return estimates, None
        if isinstance((yield from attempt(fit.partialled(choice.clusters[0]))), Undefined):
            return estimates, None
        return estimates, (yield from infer(fit, replace(choice, kind="cr3")))


def estimate(sample: Sample, estimator: Estimator) -> Plan[Estimation]:
    if estimator.ar1:
        return (yield from _prais_winsten(sample, estimator))
    if not estimator.fgls:
        return (yield from estimate_with(sample, estimator, column_weights(sample.design)))
    unweighted = weighted = yield from estimate_with(sample, estimator, None)
    for iteration in range(1, MAX_ITERATIONS + 1):
        variance = yield from model_variance(weighted.fit, sample.design, estimator.fgls)
        earlier, weighted = weighted, (yield from estimate_with(sample, estimator, variance.model, weighted.fit))
        if not estimator.fgls.iterate or has_settled(earlier.fit, weighted.fit):
            return replace(
                weighted, fgls=Fgls(unweighted.fit, variance, (yield from rows_floored(variance.model)), iteration)
            )
    raise UserError(
        f"{option('fgls', estimator.fgls.form)} did not settle in {MAX_ITERATIONS} iterations. "
        f"Drop {option('iterate')} (one step is as efficient in large samples), "
        f"or try fewer {option('skedastic')} terms."
    )


def estimate_with(
    sample: Sample, estimator: Estimator, weighting: Weighting, near: RegressionFit | None = None
) -> Plan[Estimation]:
    """With the weights given, or the ρ of `near`, an earlier fit from which an iterative one starts."""
    if estimator.ar1:
        from regdiag.estimation.ar1 import Ar1Fit

        return (yield from _prais_winsten(sample, estimator, near.rho if isinstance(near, Ar1Fit) else None))
    if estimator.family:
        from regdiag.estimation.glm.fitting import fit_glm

        design, start = sample.design, near.solution.line if near else None
        glm = yield from fit_glm(design.model, estimator.family, column_weights(design), sample.n, start)
        return Estimation(estimator, glm, glm=glm)
    if estimator.nonlinear:
        from regdiag.estimation.nonlinear.fitting import fit_nonlinear  # scipy's optimisers are slow to load

        fit = yield from fit_nonlinear(sample, estimator.nonlinear, weighting, estimator.covariance, near)
        return Estimation(estimator, fit)
    if sample.design.model.outside:
        from regdiag.estimation.instruments import fit_two_stage

        stages = yield from fit_two_stage(sample.design.model, weighting)
        return Estimation(estimator, stages.fit, stages=stages)
    if estimator.resistant:
        from regdiag.estimation.resistant import fit_resistant

        estimates = yield from fit_resistant(sample.design.model, weighting, estimator.covariance, estimator.seed)
        return Estimation(estimator, estimates.fit, own_estimates=estimates)
    return (yield from _restricted(estimator, (yield from fit_linear(sample.design.model, weighting))))


def _restricted(estimator: Estimator, fit: RegressionFit) -> Plan[Estimation]:
    if not estimator.restrict:
        return Estimation(estimator, fit)
    restrictions = read_restrictions(estimator.restrict, fit, option("restrict"))
    if estimator.restrict_method == "rls":
        return Estimation(estimator, restricted_least_squares(fit, restrictions), unrestricted=fit)
    own_estimates = minimum_distance((yield from infer(fit, estimator.covariance)), restrictions)
    return Estimation(estimator, own_estimates.fit, unrestricted=fit, own_estimates=own_estimates)


def _prais_winsten(sample: Sample, estimator: Estimator, held: float | None = None) -> Plan[Estimation]:
    from regdiag.estimation.ar1 import Ar1, pair_rows

    time = sample.design.spec.time
    assert time, "the options see to it"
    plain = yield from fit_linear(sample.design.model, None)
    start, pairs = yield from together(_restricted(estimator, plain), pair_rows(plain, time))
    rho, iterations = pairs.autocorrelation(start.fit) if held is None else (held, 0)
    details = {"ar1": {"rho": rho, "iterations": iterations, "gaps": pairs.gaps}}
    estimation = yield from _restricted(estimator, replace(pairs.fit_at(rho), details=details))
    last_residual = math.nan if sample.design.spec.unit else pairs.last_residual(estimation.fit)
    return replace(estimation, ar1=Ar1(rho, iterations, start.fit, pairs.gaps, last_residual, pairs.last_time))


def column_weights(design: Design) -> Weighting:
    return methodcaller("values", design.spec.weights) if design.spec.weights else None
