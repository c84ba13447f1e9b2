"""What the generalised linear models share. Such an estimator need only name its family."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, known, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.glm.calibration import family_figures
from regdiag.estimation.glm.families import Family
from regdiag.estimation.glm.fitting import GlmFit, deviance_figures, fit_glm
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.estimation.plots import coefficient_chart
from regdiag.estimation.result import Description, Estimation, Problem, Records, Show, column_weights, estimation_class
from regdiag.estimation.tables import overall_sentences
from regdiag.figures import Figure
from regdiag.formatting import count, number
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import chi_squared_p
from regdiag.records import replace
from regdiag.report import Column, Notice, Table
from regdiag.traits import Trait

_FAR_ABOVE = 1.5
_CHANCE = 0.001
_LARGEST_MEAN_COUNT = 100


class GlmEstimation(Estimation, frozen=True, eq=False):
    fit: GlmFit

    family: ClassVar[Family]
    """Or the one from which the search starts."""

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        estimator, family = yield from cls.suited_to(estimator, problem)
        if (weights := column_weights(problem.design)) and not problem.near:
            estimator = yield from _allowing_for_weights(estimator, weights, problem.n)
        start = problem.near.solution.line if problem.near else None
        fit = yield from fit_glm(problem.model, family, problem.weighting, problem.n, start)
        return cls(estimator, problem, replace(fit, figures=(yield from cls.summary_figures(fit))))

    @classmethod
    def suited_to(cls, estimator: Estimator, problem: Problem) -> Plan[tuple[Estimator, Family]]:
        """The estimator with whatever the data settle, which a refit then keeps, and its family."""
        return known((estimator, cls.family))

    @classmethod
    def summary_figures(cls, fit: GlmFit) -> Plan[dict[str, Any]]:
        return deviance_figures(fit)

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        return self.fit.estimates(choice or self.estimator.covariance)

    def summary(self, estimates: Estimates) -> Iterator[str]:
        figures = estimates.summary()
        if "deviance" in figures:
            yield (
                f"Deviance {figures['deviance']:.1f} on {count(self.fit.df_residual, 'degree')} of freedom, "
                f"and {figures['null_deviance']:.1f} without regressors."
            )
        if not math.isnan(figures.get("pseudo_r_squared", math.nan)):
            yield f"McFadden's R² {figures['pseudo_r_squared']:.3f}."
        if self.problem.design.spec.weights and estimates.covariance.kind == "classical" and not self.has(Trait.SHARES):
            yield f"The weights are taken as counts, which makes {self.fit.likelihood.weight_sum:,.0f} rows."
        yield from self.variance_sentences()
        yield from overall_sentences(estimates, figures)

    def variance_sentences(self) -> Iterator[str]:
        yield from ()

    def overdispersed(self, usual: str) -> list[Notice]:
        """The warning for classical errors, if the counts have far more than the `usual` variance."""
        fit = self.fit
        # Weights may count repeated rows, and then a right model has their mean as its dispersion.
        if self.estimator.covariance.is_robust or self.problem.design.spec.weights:
            return []
        if not (fit.dispersion > _FAR_ABOVE and chi_squared_p(fit.rss, fit.df_residual) < _CHANCE):
            return []
        message = f"The counts have {number(fit.dispersion)} times {usual} variance, so classical errors are too small."
        return [Notice("overdispersed", f"{message} Use {option('cov', 'hc1')}.")]

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        """The exponentials of the coefficients, if they mean anything."""
        name, level = self.family.ratio_name, self.estimator.level
        if not name:
            return known(Description({}, []))
        columns = dict(zip(("ratio", "ratio_low", "ratio_high"), estimates.ratios(level), strict=True))
        for j, record in enumerate(records):
            record |= {key: float(values[j]) for key, values in columns.items()}
        slopes = records[self.fit.model.layout.intercept :]
        rows = [[record["term"], *(record[key] for key in columns)] for record in slopes]
        headings = [Column("term", "text"), Column(name), Column(f"{100 * level:g}% low"), Column("high")]
        return known(Description({}, [Table(f"{name.capitalize()}s", headings, rows)] if rows else []))

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        return [coefficient_chart(estimates, self.estimator.level), *self.residual_figures(sample)], ""

    def residual_figures(self, sample: Sample) -> list[Figure]:
        return family_figures(sample, self.fit)

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        return replace(plain, weighting=None, link=cls.family)


def likelihood_of(estimator: Estimator, problem: Problem) -> Plan[Likelihood]:
    kind = estimation_class(estimator)
    assert issubclass(kind, GlmEstimation)
    _, family = yield from kind.suited_to(estimator, problem)
    if family.is_quasi:
        name = problem.model.equation.response.text
        raise UserError(
            f"{name} is a share, so its fit has no likelihood by which to choose terms. Give the successes, "
            f"with {option('trials', placeholder='COLUMN')}, or test terms with {option('anova', True)}."
        )
    return (yield from Likelihood.of(problem.model, family, problem.weighting))


def _allowing_for_weights(estimator: Estimator, weights: Values, n: int) -> Plan[Estimator]:
    """Classical errors take a weight to count repeated rows, which a survey's weights do not.

    So the default is hc1 if the weights cannot be counts. If they may be either, it is an error.
    """
    if "cov" in estimator.options or estimator.covariance.is_robust:
        return estimator

    def sums(block: Block) -> Floats:
        return np.array([weights(block).sum(), np.count_nonzero(weights(block) % 1)])

    weight_sum, fractions = yield from total(sums)
    if fractions:
        return estimator.with_cov("hc1")
    if weight_sum > _LARGEST_MEAN_COUNT * n:
        raise UserError(
            f"{estimator.options['weights']} holds whole numbers that average {number(weight_sum / n)}. If they are a "
            f"survey's weights, add {option('cov', 'hc1')}. "
            f"If they count repeated rows, add {option('cov', 'classical')}."
        )
    return estimator
