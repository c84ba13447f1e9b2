"""Gauss-Newton steps on all the rows, and the verdict on where they end. An optimiser's own word is never taken."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimators.nonlinear.curves import Curve
from regdiag.estimators.nonlinear.problem import NonlinearProblem, regress
from regdiag.formatting import agree, listing
from regdiag.numerics.arrays import EPSILON, Bools, Floats, lengths, side_by_side
from regdiag.numerics.rank import INPUT_NOISE, Span

# Shares of the residuals' length that the Jacobian may still explain: Bates and Watts's relative offset.
_AIM = 1e-10
_ACCEPTED = 1e-6
_MOST_STEPS = 60
_SHORTEST_STEP = 1e-3
_STEADY = 0.1
_SAME_FIT = 1e-9
_AS_GOOD = 6.0  # in units of s²: about the 5% point of χ²(2)


class Attempt(Struct, frozen=True):
    curve: Curve
    iterations: int


class Optimum(Struct, frozen=True):
    curve: Curve
    free: Bools
    """The parameters that have a direction of their own in the Jacobian."""
    iterations: int
    remarks: Sequence[str] = ()


class Failure(Struct, frozen=True):
    curve: Curve
    trouble: str
    """A clause."""
    distance: float


class _Point(Struct, frozen=True):
    """The model linearised at some parameters."""

    curve: Curve
    jacobian: Floats
    """The R factor of its free columns."""
    span: Span
    distance: float
    """The length of the residuals."""
    magnitude: float
    """The size of what was added up to get them, which their rounding error goes by."""

    @property
    def offset(self) -> float:
        return float(np.linalg.norm(self.span.effects))

    @property
    def tolerance(self) -> float:
        return _ACCEPTED * self.distance + INPUT_NOISE * self.magnitude


def best_first(problem: NonlinearProblem, attempts: Iterable[Attempt]) -> list[Attempt]:
    """By their fit to the subsample. Of those that fit alike, only the first given is kept."""
    distinct: dict[float, Attempt] = {}
    for attempt in attempts:
        distance = float(np.nan_to_num(np.linalg.norm(problem.residuals(attempt.curve)), nan=np.inf))
        slack = _SAME_FIT * distance + INPUT_NOISE * np.linalg.norm(problem.target)
        if not any(abs(distance - other) <= slack for other in distinct):
            distinct[distance] = attempt
    return [distinct[distance] for distance in sorted(distinct)]


def converge(
    problem: NonlinearProblem, attempts: Sequence[Attempt], free: Bools, advise: Callable[[Curve], str]
) -> Plan[Optimum]:
    """The first attempt that ends at a minimum, unless one that does not fits clearly better."""
    best = yield from polish(problem, attempts[0], free)
    if isinstance(best, Optimum):
        return best
    for attempt in attempts[1:]:
        other = yield from polish(problem, attempt, free)
        if isinstance(other, Optimum) and (point := (yield from _linearise(problem, other.curve, free))):
            if point.distance**2 > best.distance**2 * (1 + _AS_GOOD / problem.n):
                continue
            caveat = f"This minimum is local. The fit is slightly better where {best.trouble}."
            return Optimum(other.curve, free, other.iterations, [caveat] if best.distance < point.distance else [])
    raise not_converged(best.trouble, advise(best.curve))


def not_converged(trouble: str, advice: str) -> UserError:
    return UserError(f"The fit did not converge: {trouble}. {advice}")


def undetermined(curve: Curve, which: Bools) -> str:
    names = [name for name, is_meant in zip(curve.names, which, strict=True) if is_meant]
    effect = agree(len(names), "effect is", "effects are")
    return f"the data do not determine {listing(names)}, whose {effect} nil or the same as that of other parameters"


def polish(problem: NonlinearProblem, attempt: Attempt, free: Bools) -> Plan[Optimum | Failure]:
    """Take Gauss-Newton steps on all the rows, and judge where they end."""
    point = yield from _linearise(problem, attempt.curve, free)
    if point is None:
        return Failure(attempt.curve, "the mean or its slope is undefined in some rows", np.inf)
    steps, length = 0, 1.0
    while steps < _MOST_STEPS and length >= _SHORTEST_STEP:
        if point.offset <= _AIM * point.distance + EPSILON * point.magnitude:
            break
        direction = point.span.coefficients[:, 0]
        trial = yield from _linearise(problem, _moved(point.curve, length * direction, free), free)
        if trial is None or trial.distance > point.distance + 4 * EPSILON * point.magnitude:
            length /= 4
            continue
        if point.offset <= min(point.tolerance, trial.offset) and length != 1:
            break
        point, length, steps = trial, _next_length(point, trial, length), steps + 1
    if trouble := (yield from _trouble(problem, point, free)):
        return Failure(point.curve, trouble, point.distance)
    return Optimum(point.curve, free, attempt.iterations + steps)


def _next_length(before: _Point, after: _Point, length: float) -> float:
    """Barzilai and Borwein's rule. With large residuals, whole steps keep overshooting or keep falling short."""
    direction = before.span.coefficients[:, 0]
    slope_after = (after.jacobian @ direction) @ (after.jacobian @ after.span.coefficients[:, 0])
    fall = 1 - slope_after / before.offset**2
    return float(np.clip(length / fall, 0.05, 20)) if fall > 0 else 1.0


def _trouble(problem: NonlinearProblem, point: _Point, free: Bools) -> Plan[str]:
    curve, span = point.curve, point.span
    if not span.kept.all():
        return undetermined(curve, _among(free, ~span.kept))
    if point.offset > point.tolerance:
        return "the gradient is not zero where the search ends"
    # On a plateau the gradient is as small as at a minimum. But there a move too slight to matter to the fit is a
    # long one for some parameter, and changes the Jacobian.
    nudge = span.whitener @ np.copysign(point.tolerance, span.effects[:, 0])
    probe = yield from _linearise(problem, _moved(curve, nudge + span.coefficients[:, 0], free), free)
    if probe is None or (np.abs(np.abs(np.diag(probe.jacobian) / np.diag(point.jacobian)) - 1) > _STEADY).any():
        reach = np.abs(nudge) / np.maximum(np.abs(curve.parameters[free]), np.finfo(float).tiny)
        loosest = curve.names[np.flatnonzero(free)[np.argmax(reach)]]
        return f"{loosest} runs off to where it no longer changes the fit"
    return ""


def _linearise(problem: NonlinearProblem, curve: Curve, free: Bools) -> Plan[_Point | None]:
    def columns(block: Block) -> Floats:
        target = curve.design.model.target(block)
        jacobian = curve.jacobian(block)
        return side_by_side(jacobian if free.all() else jacobian[:, free], curve.residuals(target, block), target)

    factored = yield from problem.factor(columns)
    sizes = lengths(factored)
    if not np.isfinite(sizes).all():
        return None
    magnitude = sizes[-1] + sizes[:-2] @ np.abs(curve.parameters[free])
    span = regress(factored[:, :-2], factored[:, -2])
    return _Point(curve, factored[:-2, :-2], span, float(sizes[-2]), float(magnitude))


def _moved(curve: Curve, step: Floats, free: Bools) -> Curve:
    parameters = curve.parameters.copy()
    parameters[free] += step
    return curve.at(parameters)


def _among(free: Bools, chosen: Bools) -> Bools:
    mask = free.copy()
    mask[free] = chosen
    return mask
