"""The regression of squared residuals on a constant and some columns, behind most tests of the variance."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.regressors import Regressors, skedastic_regressors
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import RowWise, factor_quickly
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.basis import Values
from regdiag.estimation.levels import Split, factor_by_level
from regdiag.estimation.regression import RegressionFit, leverages_of
from regdiag.numerics.arrays import EPSILON, Floats, lengths, side_by_side, times
from regdiag.numerics.rank import Span, span_of


class VarianceRegression(AuxiliaryFit, frozen=True, eq=False):
    """Of e²/mean(e²) − 1."""

    matrix: Values
    """The constant, the columns and the target."""
    span: Span
    n: int

    @property
    def k(self) -> int:
        return self.span.rank

    @property
    def df_residual(self) -> int:
        return self.n - self.k

    @property
    def coefficients(self) -> Floats:
        """Of the columns beside the constant."""
        return self.span.effects[1:, 0]

    @property
    def explained_squares(self) -> float:
        return float(self.coefficients @ self.coefficients)

    @property
    def variance(self) -> float:
        return float(self.span.residual_lengths[0] ** 2 / self.df_residual)

    def q(self, block: Block) -> Floats:
        return block.remember((self, "q"), lambda: times(self.matrix(block)[:, :-1], self.span.whitener[:, 1:]))

    def target(self, block: Block) -> Floats:
        return self.matrix(block)[:, -1]

    def residuals(self, block: Block) -> Floats:
        return self.target(block) - self.q(block) @ self.coefficients

    def leverages(self, block: Block) -> Floats:
        return leverages_of(self.q(block), EPSILON, 1 / self.n)

    @property
    def r_squared(self) -> float:
        return float(self.explained_squares / (self.explained_squares + self.span.residual_lengths[0] ** 2))

    def n_r_squared(self) -> TestResult:
        return TestResult.chi_squared(self.n * self.r_squared, self.k - 1, r_squared=self.r_squared)


def squared_residuals_on_z(model: FittedModel) -> Plan[VarianceRegression]:
    """z is the skedastic terms, or else the regressors."""

    def regress() -> Plan[VarianceRegression]:
        z = yield from skedastic_regressors(model)
        if levels := z.solution.basis.columns.levels:
            return (yield from regress_squares_by_level(model.fit, z, levels.split))
        return (yield from regress_squares(model.fit, z.linear, len(z.partners), z.noise))

    return model.shared("squares on z", regress)


def regress_squares(
    fit: RegressionFit, columns: Values, width: int, noise: float, products: Regressors | None = None
) -> Plan[VarianceRegression]:
    """On `width` columns, whose error as a share of their length is `noise`. They are the linear ones of `products`,
    if their products are wanted too."""
    if not width:
        raise Undefined("no regressor varies")
    residuals = unit_residuals(fit)

    def inputs(block: Block) -> tuple[Floats, Floats]:
        return columns(block), residuals(block) ** 2 - 1

    def fill(matrix: Floats, linear: Floats, target: Floats) -> None:
        matrix[:, 0], matrix[:, 1 : width + 1], matrix[:, -1] = 1, linear, target
        if products:
            products.fill_products(matrix[:, width + 1 : -1], linear)

    matrix = RowWise(inputs, fill, width + 2 + (products.product_count if products else 0))
    return checked(VarianceRegression(matrix, spanned((yield from factor_quickly(matrix)), noise), fit.n), fit)


def regress_squares_by_level(fit: RegressionFit, z: Regressors, split: Split) -> Plan[VarianceRegression]:
    """On z, which has a factor of many levels, at the cost of its other columns alone."""
    residuals, centred = unit_residuals(fit), z.solution.basis.columns
    columns = np.concatenate([[0], z.dense, z.binary])

    def target(block: Block) -> Floats:
        return residuals(block) ** 2 - 1

    factored, _ = yield from factor_by_level(split, centred.shift, target, None)
    scales = np.sqrt(fit.n) / lengths(factored[:, columns])

    def matrix(block: Block) -> Floats:
        return side_by_side(centred(block)[:, columns] * scales, target(block))

    span = spanned(side_by_side(factored[:, columns] * scales, factored[:, -1]), z.noise)
    return checked(VarianceRegression(matrix, span, fit.n), fit)


def spanned(factored: Floats, noise: float) -> Span:
    """Of all the columns but the last. A product that should be zero is noise beside the constant, not itself."""
    sizes = lengths(factored[:, :-1])
    return span_of(factored, noise * np.maximum(sizes, 1e-3 * sizes[0]))


def checked(regression: VarianceRegression, fit: RegressionFit) -> VarianceRegression:
    if regression.k < 2:
        raise Undefined("no regressor varies")
    if regression.n <= regression.k:
        raise Undefined(f"its regression has as many columns as there are rows, {regression.n}")
    spread = np.sqrt(regression.explained_squares + regression.span.residual_lengths[0] ** 2)
    if spread <= 4 * fit.rounding * np.sqrt(fit.n / fit.rss):
        raise Undefined("all the residuals have the same size")
    return regression
