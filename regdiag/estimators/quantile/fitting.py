"""Fits a quantile, and reports on it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.gather import order_statistics
from regdiag.engine.plans import Plan, attempt, known, together, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Basis, Centred, Values, constant_column
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.plots import linear_figures
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation, Problem, Show
from regdiag.estimation.tables import overall_sentences
from regdiag.estimators.quantile.fit import QuantileFit, linearised
from regdiag.estimators.quantile.plots import partial_residuals, share_figures
from regdiag.estimators.quantile.programme import NOISE
from regdiag.estimators.quantile.reduction import Rows, minimise
from regdiag.figures import Figure
from regdiag.formatting import count, listing, number, percent
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, lengths
from regdiag.numerics.closed_forms import check_loss
from regdiag.records import replace
from regdiag.report import Notice

_LEAST_BEYOND = 5  # rows for each coefficient, on the nearer side


class QuantileEstimation(Estimation, frozen=True, eq=False):
    fit: QuantileFit
    open_terms: Sequence[str]
    """The coefficients that have other values in equally good fits."""

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        """A weight multiplies its row's loss."""
        tau, model, weighting, n = estimator.options["quantile"], problem.model, problem.weighting, problem.n
        plain, scaled, (level,) = yield from together(
            fit_linear(model, weighting),
            fit_linear(model, partial(_squared, weighting)) if weighting else known(None),
            order_statistics(model.target, [min(n - 1, int(tau * n))], n),
        )
        solution = plain.solution
        level = float(level) if model.layout.intercept else 0.0
        rows = Rows(plain.basis, model.target, level, weighting, n)
        shift = 0 if solution.constant is None else (solution.line.level - level) * solution.constant
        optimum, null_objective = yield from together(
            attempt(minimise(rows, tau, solution.effects + shift)), _null_objective(plain, rows, tau)
        )
        if isinstance(optimum, Undefined) or (scaled and (scaled.basis.kept != plain.basis.kept).any()):
            why = optimum if isinstance(optimum, Undefined) else "the weights are too unequal"
            raise UserError(
                f"{option('quantile', tau)} found no exact solution: {why}. Look for wild values, or use fewer terms."
            )
        fit = yield from linearised(scaled or plain, rows, tau, optimum.coefficients)
        is_open = lengths((plain.bread @ optimum.free).T) > 1e-8 * lengths(plain.bread.T)
        open_terms = [name for name, is_free in zip(fit.names, is_open, strict=True) if is_free]
        return cls(estimator, problem, replace(fit, null_objective=null_objective), open_terms)

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        choice = choice or self.estimator.covariance
        if choice.declared.needs:
            raise Undefined(f"{choice.kind} errors are made for least squares")
        estimates = yield from super().estimates(CovarianceChoice("kernel") if choice.kind == "classical" else choice)
        if self.fit.is_exact and self.fit.objective:
            why = "half of the rows lie exactly on the fit, so the errors have no density there"
            return replace(estimates, covariance=estimates.covariance.undefined_because(why))
        return estimates

    @property
    def title(self) -> str:
        return f"quantile {self.fit.tau:g}"

    @property
    def fields(self) -> dict[str, Any]:
        return {"quantile": {"tau": self.fit.tau, "objective": self.fit.objective}}

    def summary(self, estimates: Estimates) -> Iterator[str]:
        fit, figures = self.fit, estimates.summary()
        what = "median" if fit.tau == 0.5 else f"{fit.tau:g} quantile"
        yield f"The fit is the {what} of {fit.model.equation.response.text}, not its mean."
        yield f"Check loss {number(fit.objective, 4)}."
        if not math.isnan(figures["pseudo_r_squared"]):
            yield f"Pseudo-R² {figures['pseudo_r_squared']:.3f}."
        yield from overall_sentences(estimates, figures)

    def warnings(self) -> list[Notice]:
        fit, tau, notices = self.fit, self.fit.tau, []
        if terms := self.open_terms:
            message = (
                f"This quantile's fit is not unique: other values of {listing(terms)} do as well. "
                "Of those fits, this is the nearest to least squares."
            )
            notices.append(Notice("not-unique", message))
        # An atom matters once it holds more rows than chance moves from one side of the fit to the other.
        if fit.tied - fit.k > math.sqrt(fit.n * tau * (1 - tau)) and not fit.is_exact:
            message = (
                f"{count(fit.tied, 'row')} ({percent(fit.tied / fit.n)}) lie exactly on the fit. The quantiles of so "
                "tied a response move in steps, and these standard errors assume that they do not."
            )
            notices.append(Notice("tied-response", message))
        if (beyond := fit.n * min(tau, 1 - tau)) < _LEAST_BEYOND * fit.k and not fit.is_exact:
            message = (
                f"Only about {number(beyond, 2)} of the rows lie beyond this quantile, for "
                f"{count(fit.k, 'coefficient')}, so the standard errors are rough."
            )
            notices.append(Notice("few-rows-beyond", message))
        return notices

    @classmethod
    def warnings_across(cls, design: Design, coefficients: Mapping[Any, Floats]) -> Plan[list[Notice]]:
        taus, table = list(coefficients), np.column_stack(list(coefficients.values()))

        def crossed(block: Block) -> Floats:
            x = design.model.layout.matrix(block)
            is_crossed = x @ np.diff(table) < -NOISE * (np.abs(x) @ (np.abs(table[:, 1:]) + np.abs(table[:, :-1])))
            return np.append(is_crossed.sum(axis=0), is_crossed.any(axis=1).sum())

        *by_pair, rows = (yield from total(crossed)).tolist()
        if not rows:
            return []
        worst = int(np.argmax(by_pair))
        some = f"in {by_pair[worst]:,} of them, " if by_pair[worst] < rows else ""
        message = (
            f"The quantiles cross in {count(rows, 'row')}: {some}the fit for {taus[worst]:g} lies above that for "
            f"{taus[worst + 1]:g}. The rows are too few there, or the formula is too straight."
        )
        return [Notice("quantiles-cross", message)]

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        shown = show()
        return linear_figures(estimates, self.estimator.level, shown, partial(partial_residuals, shown, self.fit))

    def residual_figures(self, sample: Sample) -> list[Figure]:
        return share_figures(sample, self.fit)

    def state(self, sample: Sample) -> dict[str, Any]:
        return {"quantile": self.fit.tau}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        return replace(plain, weighting=None, quantile=float(state["quantile"]))


def _squared(weighting: Values, block: Block) -> Floats:
    return weighting(block) ** 2


def _null_objective(plain: RegressionFit, rows: Rows, tau: float) -> Plan[float]:
    """That of the constant alone. Without weights, the rows' level is its solution."""
    if not plain.is_centred:
        return math.nan
    level = 0.0
    if rows.weighting or not plain.model.layout.intercept:
        unit = np.array([[plain.weight_sum**-0.5]])
        basis = Basis(Centred(constant_column, np.zeros(1)), unit, np.ones(1, bool), np.empty((1, 0)), np.empty(0), 0.0)
        level = (yield from minimise(replace(rows, basis=basis), tau, np.zeros(1))).coefficients[0] * unit[0, 0]
    return float(
        (yield from total(lambda block: rows.weights(block) @ check_loss(rows.target(block) - rows.level - level, tau)))
    )
