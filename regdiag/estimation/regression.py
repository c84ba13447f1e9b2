"""A Fit that is a weighted regression at its optimum, and so has residuals and leverages for any block."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from msgspec import Struct, field

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.engine.columns import Extent
from regdiag.engine.plans import Plan, known, total
from regdiag.errors import Undefined
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.absorb.effects import Dummies
from regdiag.estimation.absorb.nesting import crossing_columns, df_beside_clusters
from regdiag.estimation.basis import Basis, Values, Weighting, weighted
from regdiag.estimation.solution import LinearPredictor, Solution
from regdiag.numerics.arrays import EPSILON, Floats, cross, lengths, ratio, times
from regdiag.numerics.rank import leverage_noise
from regdiag.sources.frame import Field


class Mean(Protocol):
    """The fitted function, less any offset."""

    @property
    def coefficients(self) -> Floats:
        """Zero where aliased."""

    def values(self, block: Block) -> Floats: ...

    def residuals(self, target: Floats, block: Block) -> Floats: ...


class Link(Protocol):
    """The response's distribution, as functions of the linear predictor η."""

    def mean(self, eta: Floats) -> Floats: ...

    def slope(self, eta: Floats) -> Floats:
        """Of the mean."""

    def curvature(self, eta: Floats) -> Floats:
        """The mean's second derivative."""

    def variance(self, eta: Floats) -> Floats: ...


class RegressionFit(Struct, frozen=True, eq=False, dict=True):
    model: Model
    names: Sequence[str]
    mean: Mean
    weighting: Weighting
    basis: Basis
    """Spans the regressors or the Jacobian; under restrictions, only the directions that they leave free."""
    solution: Solution
    """The regression on all the regressors, or on the Jacobian."""
    k: int
    """Free parameters. A threshold counts here but has no direction in the basis."""
    rss: float
    tss: float
    is_centred: bool
    rounding: float
    """Residuals no longer than this are rounding noise."""
    overall_contrasts: tuple[Floats, Floats] | None
    """What the overall F tests: contrasts in the basis, and their values."""
    aliased: Sequence[str] = ()
    fixed: Sequence[str] = ()
    """Coefficients that restrictions fix outright."""
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """For a parameter that has no standard error."""
    remarks: Sequence[str] = ()
    """Further sentences for the screen."""

    @property
    def basis_for_new_rows(self) -> Basis:
        """On the regressors themselves, where the fit's is on something made of them."""
        return self.basis

    @property
    def n(self) -> int:
        return self.solution.n

    @property
    def df_residual(self) -> int:
        return self.n - self.k

    @property
    def df_inference(self) -> float:
        return self.df_residual

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        return df_beside_clusters(self.df_residual, self.within, clusters)

    def absorbed_term(self, columns: tuple[Field, ...]) -> Dummies | None:
        terms = self.within.terms if self.within else ()
        return next((term for term in terms if term.columns == columns), None)

    def partialled(self, cluster: Field) -> Plan[Values | None]:
        return crossing_columns(self.within, cluster) if self.within else known(None)

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        """The summary figures. Another estimator adds to those of least squares, or gives its own."""
        if self.within is None:
            return of_least_squares
        within_tss = self.solution.raw_tss
        unexplained = of_least_squares["rss"] / within_tss if within_tss > self.rounding**2 else np.nan
        return {**of_least_squares, "within_r_squared": 1 - unexplained}

    @property
    def within(self) -> Absorption | None:
        """The absorbed effects."""
        return self.solution.within

    @property
    def absorbed_records(self) -> list[dict[str, Any]]:
        """Each absorbed term, with the number of its levels that have rows."""
        levels = zip(self.within.terms, self.within.levels, strict=True) if self.within else ()
        return [{"term": term.label, "levels": count} for term, count in levels]

    @property
    def is_exact(self) -> bool:
        return self.df_residual <= 0 or self.rss <= self.rounding**2

    @property
    def variance(self) -> float:
        """s²."""
        return np.nan if self.df_residual <= 0 else 0.0 if self.is_exact else self.rss / self.df_residual

    @cached_property
    def coefficients(self) -> Floats:
        """NaN where aliased."""
        aliased = set(self.aliased)
        return np.where([name in aliased for name in self.names], np.nan, self.mean.coefficients + 0.0)

    @cached_property
    def bread(self) -> Floats:
        """Turns a step in the basis into a change of the coefficients."""
        return np.where([[name in self.fixed] for name in self.names], 0, self.basis.to_coefficients)

    def contrasts(self, multipliers: Floats) -> Floats:
        """Combinations of the coefficients, in the basis. One that restrictions fix is zero, and not rounding noise."""
        contrasts, unrestricted = multipliers @ self.bread, multipliers @ self.solution.basis.to_coefficients
        return np.where((lengths(contrasts.T) <= 1e-10 * lengths(unrestricted.T))[:, None], 0, contrasts)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.mean, LinearPredictor)

    @property
    def spread(self) -> Extent:
        """Of the regressors, or of the Jacobian's columns."""
        return self.solution.spread

    @property
    def span_noise(self) -> float:
        return self.solution.span_noise

    @property
    def weight_sum(self) -> float:
        return self.solution.weight_sum

    @property
    def prior_weighting(self) -> Weighting:
        """The weights that do not depend on the response, and so serve for a refit or a new row."""
        return self.weighting

    @property
    def overdispersion(self) -> float:
        """How many times the variance that the fit assumes the residuals have, if more.

        A family's measures of influence take its variance on trust, as R's do, so the limits for flags grow by this.
        """
        return 1.0

    def overdispersion_without(self, block: Block) -> Floats | float:
        """The same without each row, so that a wild one cannot excuse itself."""
        return self.overdispersion

    def kept_residuals(self, block: Block) -> Floats:
        """Under the prior weights, and without any rows that the estimator rejects."""
        return self.residuals(block)

    def scores(self, block: Block) -> Floats:
        return self.q(block) * self.residuals(block)[:, None]

    def require_residuals(self) -> None:
        if self.is_exact:
            raise Undefined("the model fits exactly, so its residuals are rounding noise")

    def weighted(self, values: Floats, block: Block) -> Floats:
        return weighted(values, self.weighting, block)

    def weighted_columns(self, columns: Values) -> Values:
        """Further columns, transformed as the regressors are. That may take more than a row's own values."""
        return lambda block: self.weighted(columns(block), block)

    def like_regressors(self, columns: Values) -> Plan[Values]:
        """Weighted columns, with any part of that transformation which takes a pass."""
        return known(columns)

    def demeaned_shares(self, block: Block) -> Floats:
        """Under a random intercept, the share of its level's mean that each row loses."""
        return np.zeros(len(block))

    def raw_residuals(self, block: Block) -> Floats:
        return block.remember((self, "raw"), lambda: self.mean.residuals(self.model.target(block), block))

    def residuals(self, block: Block) -> Floats:
        """Weighted."""
        return block.remember((self, "residuals"), lambda: self.weighted(self.raw_residuals(block), block))

    @property
    def link(self) -> Link | None:
        """None where the mean is the linear predictor itself."""
        return None

    def linear_predictor(self, block: Block) -> Floats:
        """With the offset."""
        return block.remember((self, "eta"), lambda: self.mean.values(block) + self.model.offset(block))

    def fitted(self, block: Block) -> Floats:
        """Unweighted, and on the scale of the response."""
        eta, link = self.linear_predictor(block), self.link
        return block.remember((self, "fitted"), lambda: link.mean(eta)) if link else eta

    def fitted_less(self, centre: float, block: Block) -> Floats:
        """With all the digits that a large centre would take from `fitted`."""
        return self.model.offset(block) - self.mean.residuals(np.full(len(block), centre), block)

    def q(self, block: Block) -> Floats:
        """The weighted regressors in the basis: columns that are orthonormal over all the rows."""
        return block.remember((self, "q"), lambda: self.weighted(self.basis.coordinates(block), block))

    def q_products(self, columns: Values) -> Plan[Floats]:
        """Q'Z, for a matrix that is weighted already. A factor of many levels costs no more than one column."""
        if self.basis.by_level:
            return (yield from self.basis.products(self.weighted_columns(columns)))
        return (yield from total(lambda block: cross(self.q(block), columns(block))))

    def q_times(self, matrix: Floats) -> Values:
        """Q times a small matrix, as cheaply."""
        if levels := self.basis.columns.levels:
            return self.weighted_columns(levels.mapped(self.basis.whitener @ matrix).rows)
        return lambda block: times(self.q(block), matrix)

    def leverages(self, block: Block) -> Floats:
        def compute() -> Floats:
            weights = self.weighting(block) if self.weighting else 1
            listed = weights * self.basis.squared_lengths(block)
            return _rounded_to_one(self.within.leverages(block, listed) if self.within else listed, self.basis.noise)

        return block.remember((self, "leverages"), compute)

    def variances_without(self, block: Block) -> Floats:
        """s² of the fit without each row: zero where that fit is exact, and NaN where it is undefined."""
        rest = self.rss - ratio(self.residuals(block) ** 2, 1 - self.leverages(block))
        rest[rest <= self.rounding**2 + 256 * EPSILON * self.rss] = 0
        return rest / (self.df_residual - 1 if self.df_residual > 1 and not self.is_exact else np.nan)

    def standardized(self, block: Block) -> Floats:
        """NaN for a row of leverage 1, and in an exact fit."""
        return ratio(self.residuals(block), np.sqrt(self.variance * (1 - self.leverages(block))))

    def studentized(self, block: Block) -> Floats:
        """Infinite for a row without which the model fits exactly."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.residuals(block) / np.sqrt(self.variances_without(block) * (1 - self.leverages(block)))


def leverages_of(q: Floats, noise: float, earlier: Floats | float = 0.0) -> Floats:
    """Exactly 1 where they are 1 to rounding. `earlier` is the leverage from other, orthogonal columns."""
    return _rounded_to_one(earlier + np.einsum("ij,ij->i", q, q), noise)


def _rounded_to_one(leverages: Floats, noise: float) -> Floats:
    leverages[leverages > 1 - leverage_noise(noise)] = 1
    return np.asarray(leverages)
