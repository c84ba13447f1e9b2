"""Tests of columns added to a model, in Wald and in robust Lagrange multiplier form.

The columns are first freed of the absorbed effects and the regressors (Frisch, Waugh and Lovell), so the model itself
is never fitted again.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import factor_quickly, gram
from regdiag.engine.plans import Plan, attempt, known, together
from regdiag.errors import Undefined
from regdiag.estimation.absorb.demeaning import demean
from regdiag.estimation.absorb.effects import reciprocal
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance
from regdiag.estimation.regression import RegressionFit, leverages_of
from regdiag.numerics.arrays import Floats, as_matrix, side_by_side, times
from regdiag.numerics.r_factors import r_factor_from_gram
from regdiag.numerics.rank import Span, span_of
from regdiag.sources.frame import Field


class AugmentedFit(AuxiliaryFit, frozen=True, eq=False):
    """The model with the columns added. Its coefficients are those of the added columns."""

    fit: RegressionFit
    freed: Values
    """The added columns and last the residuals, less what the regressors explain of them."""
    span: Span
    rounding: float
    null_meat: Floats | None = None
    """The Gram product of q times the smaller model's residuals, if it is known already."""

    @property
    def n(self) -> int:
        return self.fit.n

    @property
    def k(self) -> int:
        return self.fit.k + self.span.rank

    @property
    def df_residual(self) -> int:
        return self.n - self.k

    @property
    def coefficients(self) -> Floats:
        return self.span.effects[:, 0]

    @property
    def variance(self) -> float:
        return float(self.span.residual_lengths[0] ** 2 / self.df_residual)

    @property
    def explained(self) -> float:
        """The share of the residuals' sum of squares that the added columns take."""
        return float(self.coefficients @ self.coefficients / self.fit.rss)

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        return (yield from self.fit.df_clustered(clusters)) - self.span.rank

    def partialled(self, cluster: Field) -> Plan[Values | None]:
        fit, effects = self.fit, (yield from self.fit.partialled(cluster))
        return fit.q if effects is None else lambda block: side_by_side(fit.q(block), effects(block))

    def q(self, block: Block) -> Floats:
        return block.remember((self, "q"), lambda: times(self.freed(block)[:, :-1], self.span.whitener))

    def residuals(self, block: Block) -> Floats:
        return self.freed(block)[:, -1] - self.q(block) @ self.coefficients

    def leverages(self, block: Block) -> Floats:
        noise = self.fit.basis.noise * float(
            np.abs(self.span.whitener).max() * np.abs(self.span.coordinates[:, :-1]).max()
        )
        return leverages_of(self.q(block), max(noise, self.fit.basis.noise), self.fit.leverages(block))


def add_columns(
    fit: RegressionFit, columns: Values, what: str, noise: Floats | float = 0.0, *, for_robust_lm: bool = False
) -> Plan[AugmentedFit]:
    """`columns` are already weighted. `noise` is their error as a share of their length, where that is more than the
    regressors' own. `what` names them, in the plural. `for_robust_lm` does that test's work in the same pass."""
    input_errors: Floats | float = 0.0
    columns = yield from fit.like_regressors(columns)
    if fit.within:
        demeaned = yield from demean(fit.within, partial(_unweighted, fit, columns))
        columns, input_errors = fit.weighted_columns(demeaned), demeaned.noise + noise * demeaned.raw_lengths

    def with_residuals(block: Block) -> Floats:
        return block.remember((columns, fit), lambda: side_by_side(columns(block), fit.residuals(block)))

    def scores(block: Block) -> Floats:
        matrix = side_by_side(fit.q(block), with_residuals(block)[:, :-1])
        matrix *= fit.residuals(block)[:, None]
        return matrix

    projection, products, meat = yield from together(
        fit.q_products(with_residuals),
        gram(with_residuals),
        gram(scores) if for_robust_lm and not fit.basis.by_level else known(None),
    )
    squares, left = np.diag(products), products - projection.T @ projection

    explained = fit.q_times(projection)

    def freed(block: Block) -> Floats:
        return block.remember((columns, "freed"), lambda: with_residuals(block) - explained(block))

    errors = (np.asarray(noise) + 4 * fit.span_noise) * np.sqrt(squares[:-1]) + input_errors
    # Where the subtraction cost few digits, it saves a pass.
    is_accurate = fit.span_noise < 1e-11 and (np.diag(left) > squares / 20).all()
    factored = r_factor_from_gram(left, worst_condition=1e3) if is_accurate else None
    if factored is None:
        factored, meat = (yield from factor_quickly(lambda block: freed(block).copy(order="F"))), None
    span = span_of(factored, errors)
    if not span.rank:
        raise Undefined(f"the regressors{' and effects' if fit.within else ''} already explain {what} exactly")
    if fit.df_residual <= span.rank:
        raise Undefined(f"there are too few rows to add {what}")
    if meat is not None:
        to_q = np.vstack([-projection[:, :-1] @ span.whitener, span.whitener])
        meat = to_q.T @ meat @ to_q
    return AugmentedFit(fit, freed, span, fit.rounding + float(errors @ np.abs(span.coefficients[:, 0])), meat)


def _unweighted(fit: RegressionFit, columns: Values, block: Block) -> Floats:
    roots = fit.weighted(np.ones(len(block)), block)
    return np.asarray(as_matrix(columns(block)) * reciprocal(roots)[:, None])


def wald_test(augmented: AugmentedFit, choice: CovarianceChoice) -> Plan[TestResult]:
    if augmented.span.residual_lengths[0] <= augmented.rounding:
        raise Undefined("with the added terms the model fits exactly")
    covariance = yield from estimate_covariance(choice, augmented)
    return TestResult.wald(
        covariance.wald(np.eye(augmented.span.rank), augmented.coefficients), explained=augmented.explained
    )


def robust_lm_test(augmented: AugmentedFit) -> Plan[TestResult]:
    """Wooldridge's (1990) form, which holds under unequal variance."""
    fit, meat = augmented.fit, augmented.null_meat
    if meat is None:
        meat = yield from gram(lambda block: augmented.q(block) * fit.residuals(block)[:, None])
    return score_test(augmented.coefficients, meat, fit.variance).with_details(explained=augmented.explained)


def wald_test_with_robust_p(augmented: AugmentedFit, choice: CovarianceChoice) -> Plan[TestResult]:
    result, robust = yield from together(wald_test(augmented, choice), attempt(robust_lm_test(augmented)))
    return result.with_robust_form(robust)


def score_test(sums: Floats, meat: Floats, usual: float) -> TestResult:
    """n less the RSS of ones on the scores, from their sums and Gram product. `usual` is an eigenvalue's usual size."""
    values, vectors = np.linalg.eigh(meat)
    live = values > 1e-13 * max(usual, values[-1])
    if not live.any():
        raise Undefined("the residuals are zero wherever the tested columns are not")
    return TestResult.chi_squared(float(((sums @ vectors[:, live]) ** 2 / values[live]).sum()), int(live.sum()))
