"""The fit of a generalised linear model. Matches glm in R."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import field
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.design.layout import CodedTerm, Factor, Layout
from regdiag.engine.plans import Plan, summary, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Values, Weighting
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.glm.families import Family
from regdiag.estimation.glm.joint_errors import infer_jointly
from regdiag.estimation.glm.likelihood import Likelihood, WorkingRegression
from regdiag.estimation.glm.newton import Maximum, maximise
from regdiag.estimation.glm.nuisance import NuisanceFamily, maximise_jointly
from regdiag.estimation.glm.pilot import maximise_from_pilot
from regdiag.estimation.linear import fit_of
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor
from regdiag.language.syntax import Number
from regdiag.numerics.arrays import Floats, as_matrix, ratio
from regdiag.numerics.probabilities import ForecastTally, Ranking
from regdiag.records import replace


class GlmFit(RegressionFit, frozen=True, eq=False, kw_only=True):
    """The last reweighted regression. Its mean is the linear predictor less the offset, and its residuals Pearson's.

    Fitted values and raw residuals are on the scale of the response.
    """

    working: WorkingRegression
    deviance: float
    figures: Mapping[str, Any] = field(default_factory=dict)
    """For the summary, beside the likelihood."""

    @classmethod
    def at(cls, maximum: Maximum) -> "GlmFit":
        plain = fit_of(maximum.working.likelihood.model, maximum.working, maximum.solution)
        return cls(**asdict(plain), working=maximum.working, deviance=maximum.deviance)

    @property
    def likelihood(self) -> Likelihood:
        return self.working.likelihood

    @property
    def log_likelihood(self) -> float:
        return math.nan if self.link.is_quasi else self.likelihood.saturated - self.deviance / 2

    @property
    def dispersion(self) -> float:
        """Pearson's χ² over its degrees of freedom, which is near 1 if the family's variance is right."""
        return self.rss / self.df_residual if self.df_residual > 0 else math.nan

    @property
    def overdispersion(self) -> float:
        """A yes or no has no variance to spare, and Pearson's χ² would only reflect its weights and worst misses."""
        if self.likelihood.family.is_binary:
            return max(1.0, self.likelihood.weight_sum / self.n)
        return max(1.0, self.dispersion) if self.df_residual > 0 and not self.link.is_quasi else 1.0

    def overdispersion_without(self, block: Block) -> Floats | float:
        if self.link.is_binary or self.link.is_quasi or self.df_residual < 2:
            return self.overdispersion
        rest = self.rss - ratio(self.residuals(block) ** 2, 1 - self.leverages(block))
        return np.asarray(np.fmax(1.0, rest / (self.df_residual - 1)))

    @property
    def df_inference(self) -> float:
        return math.inf

    @property
    def is_exact(self) -> bool:
        return self.link.is_quasi and super().is_exact

    @property
    def variance(self) -> float:
        return super().variance if self.link.is_quasi else 1.0

    @property
    def prior_weighting(self) -> Weighting:
        return self.likelihood.prior_weighting

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        twice, k = -2 * self.log_likelihood, self.k + self.link.own_parameters
        criteria = {"aic": twice + 2 * k, "bic": twice + k * math.log(self.n)}
        return {"log_likelihood": self.log_likelihood, **self.figures, **criteria}

    def estimates(self, choice: CovarianceChoice) -> Plan[Estimates]:
        if isinstance(self.link, NuisanceFamily) and not self.link.is_orthogonal:
            return infer_jointly(self, self.likelihood, choice)
        return infer(self, choice)

    @property
    def link(self) -> Family:
        return self.likelihood.family

    def fitted_less(self, centre: float, block: Block) -> Floats:
        return self.fitted(block) - centre

    def raw_residuals(self, block: Block) -> Floats:
        return self.likelihood.response(block) - self.fitted(block)

    def residuals(self, block: Block) -> Floats:
        def compute() -> Floats:
            return self.weighted(self.mean.residuals(self.working.target(block), block), block)

        return block.remember((self, "residuals"), compute)

    def deviance_residuals(self, block: Block) -> Floats:
        deviances = self.likelihood.deviances(self.linear_predictor(block), block)
        return np.asarray(np.copysign(np.sqrt(np.maximum(deviances, 0)), self.raw_residuals(block)))

    def variances_without(self, block: Block) -> Floats:
        return super().variances_without(block) if self.link.is_quasi else np.ones(len(block))

    def standardized(self, block: Block) -> Floats:
        """R's rstandard."""
        return ratio(self.deviance_residuals(block), np.sqrt(self.variance * (1 - self.leverages(block))))

    def studentized(self, block: Block) -> Floats:
        """R's rstudent: about the root of what leaving the row out takes off the deviance."""
        residuals, leverages = self.deviance_residuals(block), self.leverages(block)
        fall = residuals**2 + ratio(leverages * self.residuals(block) ** 2, 1 - leverages)
        return np.asarray(np.copysign(np.sqrt(ratio(fall, self.variances_without(block))), residuals))


def maximum_of(likelihood: Likelihood, n: int, start: LinearPredictor | None = None) -> Plan[Maximum]:
    """In the coefficients, and any parameter of the family's own. `start` is the line of a like fit."""
    if isinstance(likelihood.family, NuisanceFamily):
        return maximise_jointly(likelihood, n)
    return maximise(likelihood, start) if start else maximise_from_pilot(likelihood, n)


def fit_glm(
    model: Model, family: Family, weighting: Weighting, n: int, start: LinearPredictor | None = None
) -> Plan[GlmFit]:
    if not model.layout.width:
        raise UserError("The formula has no coefficient to estimate. Add a term.")
    likelihood = yield from Likelihood.of(model, family, weighting)
    return GlmFit.at((yield from maximum_of(likelihood, n, start)))


def deviance_figures(fit: GlmFit) -> Plan[dict[str, Any]]:
    """McFadden's R² needs the null model's own likelihood, and so a family that has no parameter to refit."""
    null_deviance, family = (yield from _null_deviance(fit)), fit.link
    figures = {"deviance": fit.deviance, "null_deviance": null_deviance}
    if family.own_parameters or family.is_quasi:
        return figures
    explained = ratio(null_deviance - fit.deviance, null_deviance - 2 * fit.likelihood.saturated)
    return figures | {"pseudo_r_squared": float(explained)}


def ranking_of(fit: RegressionFit) -> Plan[Ranking]:
    """Of a yes-or-no model's fitted probabilities, under the prior weights."""

    def tally(block: Block) -> ForecastTally:
        weights = fit.prior_weighting(block) if fit.prior_weighting else None
        return ForecastTally.of(fit.fitted(block), fit.model.response(block), weights, fit.n)

    return (yield from summary(tally)).ranking()


def _null_deviance(fit: GlmFit) -> Plan[float]:
    """Of the offset, with a constant if the model spans one."""
    likelihood, model = fit.likelihood, fit.model
    if fit.is_centred and model.equation.terms.offsets:
        constant = replace(model, layout=Layout(True, []), effects=())
        return (yield from maximise(replace(likelihood, model=constant))).deviance
    level = likelihood.family.link(np.array(likelihood.mean_response)) if fit.is_centred else 0.0

    def deviance(block: Block) -> float:
        return float(likelihood.deviances(np.atleast_1d(level + model.offset(block)), block).sum())

    return (yield from total(deviance))


class _Added(Factor, frozen=True):
    """Columns that no formula spells."""

    values: Values

    def fill(self, columns: Floats, block: Block) -> None:
        columns[:] = as_matrix(self.values(block))


def with_columns(fit: GlmFit, columns: Values, count: int) -> Plan[GlmFit]:
    """The fit with `count` more columns, which come last."""
    added = _Added(Number("added column", 0.0), (), [f" {j + 1}" for j in range(count)], columns)
    widened = replace(fit.model.layout, terms=[*fit.model.layout.terms, CodedTerm((added.variable,), [added])])
    likelihood = replace(fit.likelihood, model=replace(fit.model, layout=widened))
    return GlmFit.at((yield from maximum_of(likelihood, fit.n, fit.solution.line)))
