"""The fitted result. Each estimator subclasses it, and overrides what differs from least squares."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import methodcaller
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.design import Design, Model
from regdiag.design.policy import find_policies
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, attempt, known, together
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Weighting
from regdiag.estimation.covariance import CovarianceChoice, is_one_pass
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.marginal import MarginalEffects, is_straight, marginal_effects
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.tables import overall_sentences
from regdiag.figures import Figure
from regdiag.formatting import count, number
from regdiag.language.syntax import Operation
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.records import replace
from regdiag.report import Notice, Section
from regdiag.traits import Trait

if TYPE_CHECKING:
    from regdiag.estimation.plots import Shown

Records: TypeAlias = Sequence[dict[str, Any]]
Show: TypeAlias = Callable[[], "Shown"]
"""Draws the rows to plot, which takes a pass."""


class Problem(NamedTuple):
    """What is to be fitted. It holds no rows: they are those on which the plan is run."""

    source: str
    design: Design
    n: int
    model: Model
    weighting: Weighting
    near: RegressionFit | None = None
    """An earlier fit of the same model, from which an iterative one may start."""

    @classmethod
    def of(cls, sample: Sample) -> "Problem":
        return cls(sample.source, sample.design, sample.n, sample.design.model, column_weights(sample.design))


class Description(NamedTuple):
    """A part of a report."""

    fields: dict[str, Any]
    sections: list[Section]


class Estimation(Struct, frozen=True, eq=False):
    """It holds the design, so scans should take what they need from it beforehand and not refer to it."""

    estimator: Estimator
    problem: Problem
    fit: RegressionFit

    scale_name: ClassVar[str] = ""
    """Of `sigma`, if it is not the residual standard error."""

    @classmethod
    @abstractmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan["Estimation"]:
        """Fits it."""

    @property
    def method(self) -> str:
        return self.estimator.name

    @property
    def title(self) -> str:
        """For the heading, where it says more than the estimator's."""
        return ""

    def has(self, trait: Trait) -> bool:
        return self.estimator.has(trait)

    def refit(
        self, sample: Sample | None = None, *, model: Model | None = None, weighting: Weighting = None
    ) -> Plan["Estimation"]:
        """The same estimator on other rows, columns or weights. Run it on `sample`. A model of the errors is held."""
        problem = self.problem._replace(
            n=sample.n if sample else self.problem.n,
            model=model or self.problem.model,
            weighting=weighting or self.problem.weighting,
            near=None if model else self.fit,
        )
        return self.of(self.estimator, problem)

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        """Under the estimator's covariance, or another. It is a plan, so that it can share its pass."""
        return infer(self.fit, choice or self.estimator.covariance)

    def estimates_with_check(self) -> Plan[tuple[Estimates, Estimates | None]]:
        """With the more cautious errors that stand beside them: hc3 beside classical ones, and cr3 beside cr1."""
        choice, fit = self.estimator.covariance, self.fit
        if choice.kind == "classical" and self.has(Trait.FREE_VARIANCE) and self.has(Trait.LEVERAGES):
            return (yield from together(self.estimates(), self.estimates(CovarianceChoice("hc3"))))
        estimates = yield from self.estimates()
        has_jackknife = self.has(Trait.EXACT_DELETION) and not estimates.covariance.undefined
        if choice.kind != "cluster" or len(choice.clusters) > 1 or not has_jackknife:
            return estimates, None
        if not is_one_pass(fit.n, estimates.covariance.clusters[0], fit.basis.rank):
            return estimates, None
        if isinstance((yield from attempt(fit.partialled(choice.clusters[0]))), Undefined):
            return estimates, None
        return estimates, (yield from self.estimates(replace(choice, kind="cr3")))

    def marginal_effects(self) -> Plan[MarginalEffects | None]:
        """None where the coefficients are the effects themselves."""
        if not self.fit.link and is_straight(self.fit.model.layout):
            return known(None)
        return marginal_effects(self.fit, column_weights(self.problem.design))

    @property
    def untransformed(self) -> RegressionFit:
        """The fit of the rows as they are, where the estimator mixes each with its neighbours."""
        return self.fit

    @property
    def unrestricted(self) -> RegressionFit:
        return self.fit

    def rejected(self) -> Plan[Ints]:
        """The positions of the rows that have no weight in the fit."""
        return known(np.empty(0, dtype=np.int64))

    def kept(self, sample: Sample) -> tuple[Sample, "Estimation"]:
        """The rows and the fit that the tests should read."""
        return sample, self

    @property
    def fields(self) -> dict[str, Any]:
        """For the JSON of every command."""
        return {}

    def summary(self, estimates: Estimates) -> Iterator[str]:
        """The sentences under the coefficients."""
        fit, figures = self.fit, estimates.summary()
        if fit.df_residual > 0:
            usual = "Weighted residual standard error" if fit.weighting else "Residual standard error"
            degrees = count(fit.df_residual, "degree")
            yield f"{self.scale_name or usual} {number(figures['sigma'], 4)} on {degrees} of freedom."
        if not math.isnan(figures["adj_r_squared"]):
            yield f"Adjusted R² {figures['adj_r_squared']:.3f}."
        yield from overall_sentences(estimates, figures)

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        """What the report of `fit` gains. It may add to the coefficients' records."""
        return known(Description({}, []))

    def warnings(self) -> list[Notice]:
        """For the report of `fit`."""
        return []

    @classmethod
    def warnings_across(cls, design: Design, coefficients: Mapping[Any, Floats]) -> Plan[list[Notice]]:
        """About the fits of the estimator's variants, whose coefficients these are, by the option's value."""
        return known([])

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        """Those of `fit`, with a note on what they leave out."""
        from regdiag.estimation.plots import linear_figures

        return linear_figures(estimates, self.estimator.level, show())

    def residual_figures(self, sample: Sample) -> list[Figure]:
        """For `test`, if the plots of least squares would mislead."""
        return []

    def state(self, sample: Sample) -> dict[str, Any]:
        """What a saved fit needs beyond the coefficients and their covariance. Arrays may stand for lists."""
        return {}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        """`plain` is that of least squares. A state that has been saved has lists for arrays, and None for NaN."""
        return plain


class Wrapping(Estimation, frozen=True, eq=False):
    """A model of the errors, round the estimation of the mean."""

    inner: Estimation

    @property
    def unrestricted(self) -> RegressionFit:
        return self.inner.unrestricted

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        return self.inner.estimates(choice)

    def estimates_with_check(self) -> Plan[tuple[Estimates, Estimates | None]]:
        return self.inner.estimates_with_check()

    def marginal_effects(self) -> Plan[MarginalEffects | None]:
        return self.inner.marginal_effects()

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        return self.inner.figures(sample, estimates, show)


def estimation_class(estimator: Estimator) -> type[Estimation]:
    found: type[Estimation] = resolve_name(estimator.estimation)
    return found


def estimate(sample: Sample, estimator: Estimator) -> Plan[Estimation]:
    if estimator.covariance.declared.needs_policy and not (yield from find_policies(sample.design)):
        raise UserError(
            f"{option('cov', estimator.covariance.kind)} needs a policy: a regressor that switches on for good in "
            f"some units, with the unit and the period in {option('absorb')}. Or use {option('cov', 'wild')}."
        )
    return (yield from estimation_class(estimator).of(estimator, Problem.of(sample)))


def forecaster_of(estimator: Estimator, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
    inner = forecaster_of(estimator.inner, plain, state, design) if estimator.inner else plain
    return estimation_class(estimator).forecaster(inner, state, design)


def column_weights(design: Design) -> Weighting:
    """A row of several trials counts as so many."""
    columns = tuple(filter(None, [design.spec.weights, design.spec.trials]))
    if not columns:
        return None
    return methodcaller("values", Operation("", ("*",), columns) if columns[1:] else columns[0])
