"""Runs the search that suits each kind of nonlinear model, and makes a RegressionFit of the optimum."""

from dataclasses import asdict, replace

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.plans import together, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Weighting, weighted
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.least_squares import solve
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.nonlinear.bends import search_bend
from regdiag.estimation.nonlinear.choice import LINKS, NonlinearChoice
from regdiag.estimation.nonlinear.convergence import Attempt, Optimum, not_converged, polish, undetermined
from regdiag.estimation.nonlinear.curves import Bend, Curve, Link, Threshold
from regdiag.estimation.nonlinear.free_form import search_free_form
from regdiag.estimation.nonlinear.kink import search_kink
from regdiag.estimation.nonlinear.linearity import bootstrap_linearity
from regdiag.estimation.nonlinear.links import search_link
from regdiag.estimation.nonlinear.problem import Problem
from regdiag.estimation.nonlinear.remarks import describe_linearity, describe_mean
from regdiag.estimation.nonlinear.threshold import search_threshold, threshold_interval
from regdiag.estimation.nonlinear.transition import search_transition
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, Floats, lengths, side_by_side
from regdiag.numerics.rank import INPUT_NOISE


def fit_nonlinear(
    sample: Sample,
    choice: NonlinearChoice,
    weighting: Weighting,
    covariance: CovarianceChoice,
    near: RegressionFit | None,
) -> RegressionFit:
    """`near` is an earlier fit of the same model, with other weights or more rows."""
    problem = Problem(sample, choice.kind or "free-form", weighting, choice.seed)
    # A search strays where the mean overflows or is undefined, and judges that by the result.
    with np.errstate(all="ignore"):
        if choice.kind == "threshold":
            return _fit_threshold(problem, choice.level, covariance, is_refit=bool(near and near.n > sample.n))
        return _fit_at(problem, _optimum(problem, choice, near))


def _optimum(problem: Problem, choice: NonlinearChoice, near: RegressionFit | None) -> Optimum:
    if choice.kind is None:
        start = dict(zip(near.names, near.mean.coefficients, strict=True)) if near else choice.start
        return _resumed(problem, near, np.ones(len(start), dtype=bool)) or search_free_form(problem, start)
    if choice.kind in LINKS:
        free = _linear(problem).basis.kept
        return _resumed(problem, near, free) or search_link(problem, free)
    if choice.kind == "kink":
        return search_kink(problem, _imperfect_linear(problem, copies=1, further=2))
    if choice.kind == "smooth-transition":
        kept = _imperfect_linear(problem, copies=2, further=2).basis.kept
        free = np.concatenate([kept, kept, [True, True]])
        return _resumed(problem, near, free) or search_transition(problem, free)
    return search_bend(problem, near.mean if near and isinstance(near.mean, Bend) else None)


def _resumed(problem: Problem, near: RegressionFit | None, free: Bools) -> Optimum | None:
    if not (near and isinstance(near.mean, Curve) and np.array_equal(near.basis.kept, free)):
        return None
    outcome = polish(problem, Attempt(near.mean, 0), free)
    return outcome if isinstance(outcome, Optimum) else None


def _linear(problem: Problem) -> RegressionFit:
    return problem.sample.run(fit_linear(problem.design.model, problem.weighting), "Fitting")


def _imperfect_linear(problem: Problem, *, copies: int, further: int) -> RegressionFit:
    """The linear fit, for a model that has `copies` of its coefficients and some `further` ones."""
    linear = _linear(problem)
    problem.require_rows(copies * linear.k + further)
    if linear.is_exact:
        raise UserError(f"The linear model fits exactly, so --model {problem.kind} has no change to find. Drop it.")
    return linear


def _fit_threshold(problem: Problem, level: float, covariance: CovarianceChoice, *, is_refit: bool) -> RegressionFit:
    linear = _imperfect_linear(problem, copies=2, further=1)
    search = search_threshold(problem, linear)
    fit = _fit_at(problem, search.optimum)
    interval = problem.sample.run(threshold_interval(search, fit, level, robust=covariance.is_robust))
    fit = replace(fit, intervals={fit.names[-1]: interval})
    if is_refit:
        return fit
    try:
        test = bootstrap_linearity(problem, linear)
    except Undefined as reason:
        fields, remark = None, f"There is no test of linearity: {reason}."
    else:
        is_dependent = covariance.kind in ("hac", "cluster")
        fields, remark = (
            asdict(test),
            describe_linearity(test.p_value, test.draws, test.rows, fit.n, is_dependent=is_dependent),
        )
    return replace(fit, details={**fit.details, "linearity": fields}, remarks=[*fit.remarks, remark])


def _fit_at(problem: Problem, optimum: Optimum) -> RegressionFit:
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

    solution, about_mean, sums = problem.sample.run(
        together(
            solve(jacobian, residuals, weighting, intercept=model.layout.intercept and not isinstance(curve, Link)),
            solve(lambda block: np.ones((len(block), 1)), model.target, weighting, intercept=True),
            total(squares),
        ),
        "Fitting",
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
        slopes=None,
        aliased=aliased[:-1] if has_threshold else aliased,
        details={"convergence": {"converged": True, "iterations": optimum.iterations}},
        remarks=[*describe_mean(curve), *optimum.remarks],
    )
