"""Alternates between the inner estimator and the model of its variance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regdiag.design.design import Design, Model
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, together
from regdiag.errors import UserError
from regdiag.estimation.basis import Weighting
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Description, Estimation, Problem, Records, Wrapping, estimation_class
from regdiag.estimation.tables import coefficient_records, coefficient_table
from regdiag.estimators.fgls.gain import gain_from_weights, gain_table
from regdiag.estimators.fgls.variance import VarianceFit, VarianceModel, model_variance, rows_floored
from regdiag.formatting import agree, count
from regdiag.mentions import option
from regdiag.numerics.arrays import lengths
from regdiag.records import replace
from regdiag.traits import Trait

MAX_ITERATIONS = 200
_DEFAULT_FLOOR = 0.1
_SMALL_SAMPLE = 250  # up to which hc1 covers too little (Long and Ervin 2000)
_SETTLED = 1e-8  # in standard errors


class FglsEstimation(Wrapping, frozen=True, eq=False):
    unweighted: RegressionFit
    variance: VarianceFit
    iterations: int

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        if problem.n <= _SMALL_SAMPLE and "cov" not in estimator.options and estimator.covariance.kind == "hc1":
            estimator = estimator.with_cov("hc3")
        assert estimator.inner
        form, floor = estimator.options["fgls"], estimator.options.get("floor", _DEFAULT_FLOOR)
        unweighted = weighted = yield from estimation_class(estimator.inner).of(estimator.inner, problem)
        for iteration in range(1, MAX_ITERATIONS + 1):
            variance = yield from model_variance(weighted.fit, problem.design, form, floor)
            earlier, weighted = weighted, (yield from weighted.refit(weighting=variance.model))
            if "iterate" not in estimator.options or _has_settled(earlier.fit, weighted.fit):
                return cls(estimator, problem, weighted.fit, weighted, unweighted.fit, variance, iteration)
        raise UserError(
            f"{option('fgls', form)} did not settle in {MAX_ITERATIONS} iterations. "
            f"Drop {option('iterate')} (one step is as efficient in large samples), "
            f"or try fewer {option('skedastic')} terms."
        )

    @property
    def method(self) -> str:
        return self.estimator.name if self.inner.has(Trait.ORDINARY) else self.inner.method

    def refit(
        self, sample: Sample | None = None, *, model: Model | None = None, weighting: Weighting = None
    ) -> Plan[Estimation]:
        return self.inner.refit(sample, model=model, weighting=weighting)

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        choice, level, form = self.estimator.covariance, self.estimator.level, self.variance.model.form
        (fields, sections), floored, (variance, gain) = yield from together(
            self.inner.describe(estimates, records),
            rows_floored(self.variance.model),
            together(infer(self.variance.regression, choice), gain_from_weights(self.unweighted, estimates, choice)),
        )
        terms, notes = coefficient_records(variance, level), []
        skedastic = {"form": form, "coefficients": terms, "rows_floored": floored, "iterations": self.iterations}
        if self.iterations > 1:
            notes.append(f"Settled after {count(self.iterations, 'iteration')}.")
        if floored:
            notes.append(f"{count(floored, 'row')} {agree(floored, 'was', 'were')} raised to the floor.")
        table = coefficient_table(terms, level, notes, title=f"Variance model: {'log e²' if form == 'log' else 'e²'}")
        return Description({**fields, "skedastic": skedastic}, [*sections, table, gain_table(gain)])

    def state(self, sample: Sample) -> dict[str, Any]:
        return {**self.inner.state(sample), "variance_model": self.variance.model.to_json()}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        weighting = VarianceModel.from_json(state["variance_model"], design)
        return replace(plain, weighting=weighting, variance_layout=design.variance_layout)


def _has_settled(earlier: RegressionFit, fit: RegressionFit) -> bool:
    errors = lengths(fit.bread.T) * np.sqrt(fit.variance)
    change = np.abs(fit.mean.coefficients - earlier.mean.coefficients)
    return bool((change <= _SETTLED * errors + 256 * fit.basis.noise * np.abs(fit.mean.coefficients)).all())
