"""A mean that the user writes out, from the user's starting values."""

from collections.abc import Mapping

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimators.nonlinear.convergence import Optimum, best_first, converge
from regdiag.estimators.nonlinear.curves import Curve, FreeForm
from regdiag.estimators.nonlinear.descent import descend, descend_separably
from regdiag.estimators.nonlinear.problem import NonlinearProblem, first_row
from regdiag.formatting import listing, number
from regdiag.language.syntax import Call, Operation, Parameter, walk
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, lengths, side_by_side


def search_free_form(problem: NonlinearProblem, start: Mapping[str, float]) -> Plan[Optimum]:
    """The best of several local searches from `start`."""
    curve = FreeForm(problem.design, problem.kind, np.array(list(start.values()), dtype=float))
    yield from _require_defined(problem, curve)
    # A start says how large a parameter is. One of zero does not, so there the Jacobian has to.
    natural = np.linalg.norm(problem.target) / lengths(problem.weighted(curve.jacobian(problem.subsample)))
    sizes = np.where(np.isfinite(natural) & (natural > 0), natural, 1)
    axes = np.diag(np.where(curve.parameters != 0, np.abs(curve.parameters), sizes))
    # Each way of scaling the steps has starts from which it alone is led astray.
    ways = [("trf", 1.0), ("lm", "jac"), ("trf", "jac")]
    attempts = [descend(problem, curve, axes, *way) for way in ways]
    if (linear := _linear_parameters(problem, curve, axes)).any():
        attempts.append(descend_separably(problem, curve, axes[:, ~linear], linear))
    # Where two solutions are mirror images, the one nearer the start is the one that was meant.
    attempts.sort(key=lambda tried: float(np.linalg.norm((tried.curve.parameters - curve.parameters) / np.diag(axes))))
    return (yield from converge(problem, best_first(problem, attempts), np.ones(len(start), dtype=bool), _advise))


def _linear_parameters(problem: NonlinearProblem, curve: Curve, axes: Floats) -> Bools:
    """As many as can move together without changing their own columns of the Jacobian."""
    generic = curve.parameters + np.diag(axes) / 64  # a start of zero would hide a dependence
    before = curve.at(generic).jacobian(problem.subsample)
    linear = np.zeros(len(axes), dtype=bool)
    for j in range(len(linear)):
        linear[j] = True
        after = curve.at(np.where(linear, -2 * generic, generic)).jacobian(problem.subsample)
        linear[j] = np.array_equal(before[:, linear], after[:, linear])
    return linear


def _require_defined(problem: NonlinearProblem, curve: Curve) -> Plan[None]:
    def is_undefined(block: Block) -> Bools:
        return ~np.asarray(np.isfinite(side_by_side(curve.values(block), curve.jacobian(block))).all(axis=1))

    if row := (yield from first_row(is_undefined)):
        slope = curve.names[int(np.argmin(np.isfinite(curve.jacobian(row)[0])))]
        what = f"the mean's derivative in {slope}" if np.isfinite(curve.values(row)[0]) else "the mean"
        raise UserError(
            f"{problem.source}, row {row.frame.rows[0]}: {what} is undefined or infinite at the starting "
            f"values. Try other values in {option('start')}, or leave such rows out with {option('where')}."
        )


def _advise(curve: Curve) -> str:
    reached = listing([f"{name}={number(value)}" for name, value in zip(curve.names, curve.parameters, strict=True)], 6)
    if _has_corner(curve):
        kinds = listing([option("model", "kink"), option("model", "threshold")])
        remedy = f"The mean has a corner or a step; {kinds} search for those."
    else:
        remedy = f"Try other {option('start')} values, or fewer parameters."
    return f"It stopped at {reached}. {remedy}"


def _has_corner(curve: Curve) -> bool:
    mean = curve.design.spec.equation.mean
    return any(
        any(isinstance(inner, Parameter) for inner in walk(node))
        for node in (walk(mean) if mean else ())
        if (isinstance(node, Call) and node.function in ("pmin", "pmax", "abs"))
        or (isinstance(node, Operation) and node.operators[0][0] in "<>")
    )
