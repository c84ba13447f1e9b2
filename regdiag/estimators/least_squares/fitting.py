"""The plain fit, which the restricted and Prais-Winsten ones start from."""

from regdiag.engine.plans import Plan, known
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation, Problem
from regdiag.traits import Trait


class LeastSquaresEstimation(Estimation, frozen=True):
    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        return (yield from cls.from_fit(estimator, problem, (yield from fit_linear(problem.model, problem.weighting))))

    @classmethod
    def from_fit(cls, estimator: Estimator, problem: Problem, fit: RegressionFit) -> Plan[Estimation]:
        """`fit` is the least squares of the rows, or of a transformation of them."""
        return known(cls(estimator, problem, fit))

    @property
    def method(self) -> str:
        return "wls" if self.fit.weighting and self.has(Trait.ORDINARY) else self.estimator.name
