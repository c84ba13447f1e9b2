"""Runs the search that suits each kind of nonlinear model, and makes a RegressionFit of the optimum."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, attempt, ignoring_float_errors, known, together, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import constant_column, weighted
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.least_squares import solve
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.marginal import MarginalEffects
from regdiag.estimation.plots import coefficient_chart
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Description, Estimation, Problem, Records, Show
from regdiag.estimators.nonlinear import LINKS, Nonlinear
from regdiag.estimators.nonlinear.bends import search_bend
from regdiag.estimators.nonlinear.convergence import Attempt, Optimum, not_converged, polish, undetermined
from regdiag.estimators.nonlinear.curves import Bend, Curve, Link, Threshold, curve_from_json
from regdiag.estimators.nonlinear.describing import curve_plots, describe_linearity, describe_mean
from regdiag.estimators.nonlinear.free_form import search_free_form
from regdiag.estimators.nonlinear.kink import search_kink
from regdiag.estimators.nonlinear.linearity import bootstrap_linearity
from regdiag.estimators.nonlinear.links import search_link
from regdiag.estimators.nonlinear.margins import curve_effects
from regdiag.estimators.nonlinear.problem import NonlinearProblem, set_up
from regdiag.estimators.nonlinear.threshold import search_threshold, threshold_interval
from regdiag.estimators.nonlinear.transition import search_transition
from regdiag.figures import Figure
from regdiag.numerics.arrays import Bools, Floats, lengths, side_by_side
from regdiag.numerics.rank import INPUT_NOISE
from regdiag.records import replace


class NonlinearEstimation(Estimation, frozen=True, eq=False):
    details: dict[str, Any]
    """For the JSON of `fit`."""

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        assert isinstance(estimator, Nonlinear)
        if problem.model is not problem.design.model:
            raise Undefined("a nonlinear model takes no other columns")
        # A search strays where the mean overflows or is undefined, and judges that by the result.
        fit, details = yield from ignoring_float_errors(_search(estimator, problem))
        return cls(estimator, problem, fit, details)

    def marginal_effects(self) -> Plan[MarginalEffects | None]:
        return curve_effects(self.fit, self.problem.design)

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        return known(Description(self.details, []))

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        # A threshold is in other units than the slopes, and would squash them.
        shown, left_out = show(), ("threshold", "scale") if sample.design.spec.on else ()
        return [*curve_plots(shown, self.fit), coefficient_chart(estimates, self.estimator.level, left_out)], shown.note

    def state(self, sample: Sample) -> dict[str, Any]:
        assert isinstance(self.fit.mean, Curve)
        return {"curve": self.fit.mean.to_json()}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        curve = curve_from_json(state["curve"], design)
        return replace(plain, mean=curve, basis=replace(plain.basis, columns=plain.basis.columns.of(curve.jacobian)))


def _search(estimator: Nonlinear, given: Problem) -> Plan[tuple[RegressionFit, dict[str, Any]]]:
    problem = yield from set_up(given, estimator.kind or "free-form", estimator.seed)
    if estimator.kind == "threshold":
        return (yield from _fit_threshold(problem, estimator, is_refit=bool(given.near and given.near.n > given.n)))
    optimum = yield from _optimum(problem, estimator, given.near)
    return (yield from _fit_at(problem, optimum)), _convergence(optimum)


def _convergence(optimum: Optimum) -> dict[str, Any]:
    return {"convergence": {"converged": True, "iterations": optimum.iterations}}


def _optimum(problem: NonlinearProblem, estimator: Nonlinear, near: RegressionFit | None) -> Plan[Optimum]:
    if estimator.kind is None:
        start = dict(zip(near.names, near.mean.coefficients, strict=True)) if near else estimator.start
        free = np.ones(len(start), dtype=bool)
        return (yield from _resumed(problem, near, free)) or (yield from search_free_form(problem, start))
    if estimator.kind in LINKS:
        free = (yield from fit_linear(problem.design.model, problem.weighting)).basis.kept
        return (yield from _resumed(problem, near, free)) or (yield from search_link(problem, free))
    if estimator.kind == "kink":
        linear = yield from _imperfect_linear(problem, copies=1, further=2)
        return (yield from search_kink(problem, linear))
    if estimator.kind == "smooth-transition":
        linear = yield from _imperfect_linear(problem, copies=2, further=2)
        free = np.concatenate([linear.basis.kept, linear.basis.kept, [True, True]])
        return (yield from _resumed(problem, near, free)) or (yield from search_transition(problem, linear, free))
    return (yield from search_bend(problem, near.mean if near and isinstance(near.mean, Bend) else None))


def _resumed(problem: NonlinearProblem, near: RegressionFit | None, free: Bools) -> Plan[Optimum | None]:
    if not (near and isinstance(near.mean, Curve) and np.array_equal(near.basis.kept, free)):
        return None
    polished = yield from polish(problem, Attempt(near.mean, 0), free)
    return polished if isinstance(polished, Optimum) else None


def _imperfect_linear(problem: NonlinearProblem, *, copies: int, further: int) -> Plan[RegressionFit]:
    """The linear fit, for a model that has `copies` of its coefficients and some `further` ones."""
    linear = yield from fit_linear(problem.design.model, problem.weighting)
    problem.require_rows(copies * linear.k + further)
    if linear.is_exact:
        raise UserError(f"The linear model fits exactly, so {problem.model_option} has no change to find. Drop it.")
    return linear


def _fit_threshold(
    problem: NonlinearProblem, estimator: Nonlinear, *, is_refit: bool
) -> Plan[tuple[RegressionFit, dict[str, Any]]]:
    linear = yield from _imperfect_linear(problem, copies=2, further=1)
    search = yield from search_threshold(problem, linear)
    fit = yield from _fit_at(problem, search.optimum)
    covariance, details = estimator.covariance, _convergence(search.optimum)
    interval = yield from threshold_interval(search, fit, estimator.level, robust=covariance.is_robust)
    fit = replace(fit, intervals={fit.names[-1]: interval})
    if is_refit:
        return fit, details
    test = yield from attempt(bootstrap_linearity(problem, linear))
    if isinstance(test, Undefined):
        fields, remark = None, f"There is no test of linearity: {test}."
    else:
        fields, is_dependent = test.to_json(), covariance.allows_dependence
        remark = describe_linearity(test.p_value, test.draws, test.rows, fit.n, is_dependent=is_dependent)
    return replace(fit, remarks=[*fit.remarks, remark]), {**details, "linearity": fields}


def _fit_at(problem: NonlinearProblem, optimum: Optimum) -> Plan[RegressionFit]:
    curve, model, weighting = optimum.curve, problem.design.model, problem.weighting

    def jacobian(block: Block) -> Floats:
        with np.errstate(all="ignore"):
            return block.remember(curve, lambda: curve.jacobian(block))

    def residuals(block: Block) -> Floats:
        with np.errstate(all="ignore"):
            return curve.residuals(model.target(block), block)

    def squares(block: Block) -> Floats:
        return (
            lengths(weighted(side_by_side(jacobian(block), model.response(block), residuals(block)), weighting, block))
            ** 2
        )

    solution, about_mean, sums = yield from together(
        solve(jacobian, residuals, weighting, intercept=model.layout.intercept and not isinstance(curve, Link)),
        solve(constant_column, model.target, weighting, intercept=True),
        total(squares),
    )
    if (lost := optimum.free != solution.basis.kept).any():
        raise not_converged(undetermined(curve, lost), "Try fewer terms, or another model.")
    has_threshold = isinstance(curve, Threshold)
    aliased = [name for name, is_free in zip(curve.names, optimum.free, strict=True) if not is_free]
    return RegressionFit(
        model,
        curve.names,
        curve,
        weighting,
        solution.basis,
        solution,
        k=solution.basis.rank + has_threshold,
        rss=float(sums[-1]),
        tss=about_mean.centred_tss,
        is_centred=True,
        rounding=INPUT_NOISE * float(np.sqrt(sums[:-1]) @ np.append(np.abs(curve.parameters), 1)),
        overall_contrasts=None,
        aliased=aliased[:-1] if has_threshold else aliased,
        remarks=[*describe_mean(curve), *optimum.remarks],
    )
