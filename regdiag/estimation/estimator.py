"""Chooses and combines the estimators: weights or FGLS outside, and a linear, restricted or nonlinear mean inside."""

from dataclasses import dataclass, replace
from operator import methodcaller

from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, known
from regdiag.estimation.basis import Weighting
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.fgls import Fgls, FglsChoice, fit_fgls
from regdiag.estimation.fit import Fit
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.nonlinear.choice import NonlinearChoice
from regdiag.estimation.restrictions import minimum_distance, read_restrictions, restricted_least_squares


@dataclass(frozen=True)
class Estimator:
    covariance: CovarianceChoice
    fgls: FglsChoice | None = None
    restrict: str | None = None
    restrict_method: str = "rls"
    nonlinear: NonlinearChoice | None = None


@dataclass(frozen=True)
class Estimation:
    estimator: Estimator
    fit: Fit
    fgls: Fgls | None = None
    unrestricted: Fit | None = None
    settled: Estimates | None = None
    """Minimum distance brings its covariance with it."""

    @property
    def method(self) -> str:
        if self.estimator.nonlinear:
            return "nlls"
        if self.estimator.restrict:
            return self.estimator.restrict_method
        return "fgls" if self.fgls else "wls" if self.fit.weighting else "ols"

    def estimates(self) -> Plan[Estimates]:
        """A plan, so that the covariance can share its pass with whatever else a command needs."""
        return known(self.settled) if self.settled else infer(self.fit, self.estimator.covariance)


def estimate(sample: Sample, estimator: Estimator) -> Estimation:
    if not estimator.fgls:
        return estimate_with(sample, estimator, column_weights(sample.design))
    steps: list[Estimation] = []

    def fit_with(weighting: Weighting, near: Fit | None) -> Fit:
        steps[:] = [estimate_with(sample, estimator, weighting, near)]
        return steps[0].fit

    fgls = fit_fgls(sample, estimator.fgls, fit_with)
    return replace(steps[0], fgls=fgls)


def estimate_with(sample: Sample, estimator: Estimator, weighting: Weighting, near: Fit | None = None) -> Estimation:
    """With the weights given. A nonlinear fit starts from `near`."""
    if estimator.nonlinear:
        from regdiag.estimation.nonlinear.fitting import fit_nonlinear  # scipy's optimisers are slow to load

        return Estimation(estimator, fit_nonlinear(sample, estimator.nonlinear, weighting, estimator.covariance, near))
    fit = sample.run(fit_linear(sample.design.model, weighting), "Fitting")
    if not estimator.restrict:
        return Estimation(estimator, fit)
    restrictions = read_restrictions(estimator.restrict, fit, "--restrict")
    if estimator.restrict_method == "rls":
        return Estimation(estimator, restricted_least_squares(fit, restrictions), unrestricted=fit)
    settled = minimum_distance(sample.run(infer(fit, estimator.covariance), "Fitting"), restrictions)
    return Estimation(estimator, settled.fit, unrestricted=fit, settled=settled)


def column_weights(design: Design) -> Weighting:
    return methodcaller("values", design.statement.weights) if design.statement.weights else None
