"""Finds ρ, and has the inner estimator fit the transformed rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from regdiag.design.design import Design
from regdiag.design.sample import Sample, rows_at
from regdiag.engine.plans import Plan, together
from regdiag.errors import Undefined
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import ErrorMemory, Forecaster
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Description, Estimation, Problem, Records, Wrapping, estimation_class
from regdiag.estimators.ar1.prais_winsten import Ar1Fit, Pairs, pair_rows
from regdiag.estimators.least_squares.fitting import LeastSquaresEstimation
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.report import Notice, Paragraph


class Ar1Estimation(Wrapping, frozen=True, eq=False):
    plain: RegressionFit
    """Of the rows as they are, under any restrictions."""
    pairs: Pairs
    rho: float
    iterations: int

    scale_name = "Innovations' standard error"

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        if problem.weighting:
            raise Undefined(f"{estimator.mention} takes no weights")
        assert estimator.inner
        kind = estimation_class(estimator.inner)
        assert issubclass(kind, LeastSquaresEstimation), "it combines with no other"
        plain = yield from fit_linear(problem.model, None)
        start, pairs = yield from together(kind.from_fit(estimator.inner, problem, plain), pair_rows(plain))
        near = problem.near
        rho, iterations = (near.rho, 0) if isinstance(near, Ar1Fit) else pairs.autocorrelation(start.fit)
        inner = yield from kind.from_fit(estimator.inner, problem, pairs.fit_at(rho))
        return cls(estimator, problem, inner.fit, inner, start.fit, pairs, rho, iterations)

    @property
    def untransformed(self) -> RegressionFit:
        return self.plain

    @property
    def fields(self) -> dict[str, Any]:
        return {"ar1": {"rho": self.rho, "iterations": self.iterations, "gaps": self.pairs.gaps}}

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        fields, sections = yield from self.inner.describe(estimates, records)
        gaps = f", and its power across {count(self.pairs.gaps, 'gap')} in time" if self.pairs.gaps else ""
        text = (
            f"The errors follow an AR(1) with ρ = {self.rho:.3f}{gaps}. The figures are those of the transformed rows."
        )
        return Description(fields, [Paragraph(text), *sections])

    def warnings(self) -> list[Notice]:
        if not self.fit.model.equation.has_lagged_response:
            return []
        message = "Beside a lag of the response, these standard errors are too small: they take ρ as known."
        return [Notice("lagged-response", f"{message} Add a further lag of each term in place of {option('ar1')}.")]

    def state(self, sample: Sample) -> dict[str, Any]:
        """A panel has no use for its last row, which is one unit's own."""
        residual, coordinates = math.nan, np.zeros(self.fit.basis.rank)
        if not sample.design.spec.unit:
            residual = self.pairs.last_residual(self.fit)
            coordinates = self.fit.basis.coordinates(sample.run(rows_at(np.array([sample.n - 1]))))[0]
        return {"ar1": {"rho": self.rho, "last_residual": residual, "last_coordinates": coordinates}}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        saved = state["ar1"]
        residual = math.nan if saved["last_residual"] is None else saved["last_residual"]
        return replace(plain, memory=ErrorMemory(saved["rho"], residual, np.array(saved["last_coordinates"])))
