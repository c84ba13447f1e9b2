"""Newton's method as reweighted least squares. It ends at the maximum, or else in an error."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, attempt, summary, together, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.absorb.absorption import absorption
from regdiag.estimation.basis import Values
from regdiag.estimation.glm.likelihood import Likelihood, WorkingRegression
from regdiag.estimation.glm.reweighting import reweighted
from regdiag.estimation.glm.separation import separation
from regdiag.estimation.least_squares import solve
from regdiag.estimation.levels import Split
from regdiag.estimation.solution import LinearPredictor, Solution
from regdiag.numerics.arrays import Floats

_MOST_STEPS = 150
_SETTLED = 1e-4  # the point that such a step reaches is off by its square, and one more step follows
_CONFIRMED = 1e-5  # no row's weight is further off than this
_SAFE_STEP = 0.1  # in η; so short a step cannot overshoot, whatever rounding does to the deviance
_LONG_STEP = 3.0  # in η; a start from which the first step is longer may be worse than none
_STILL, _ROUNDING = 1e-5, 1e-14  # as shares of the longest move
_FAR = 50  # beyond this size of η, its digits matter and not its units


class NoMaximum(UserError):
    """The response is separated, or the search failed."""


class Maximum(Struct, frozen=True, eq=False):
    working: WorkingRegression
    solution: Solution
    deviance: float

    @property
    def log_likelihood(self) -> float:
        return self.working.likelihood.saturated - self.deviance / 2


class _Iterate(Struct, frozen=True, eq=False):
    """A weighted mean of lines, which is one line unless a step was cut short."""

    parts: tuple[tuple[float, LinearPredictor], ...]

    def __call__(self, block: Block) -> Floats:
        if len(self.parts) == 1:
            return self.parts[0][1].values(block)
        return np.asarray(sum(share * line.values(block) for share, line in self.parts))

    @property
    def coefficients(self) -> Floats:
        return np.asarray(sum(share * line.coefficients for share, line in self.parts))

    def toward(self, line: LinearPredictor, share: float) -> "_Iterate":
        rest = [(part * (1 - share), earlier) for part, earlier in self.parts if share < 1]
        return _Iterate((*rest, (share, line)))


class _Progress(Struct, frozen=True):
    """What a step did to the rows' linear predictors."""

    deviance: float
    forward: float
    """The longest move of a row toward a perfect prediction."""
    backward: float
    """The longest move of any other kind."""
    relative: float
    """The longest move, with those of far rows scaled down."""
    is_all_right: bool
    """Whether the sign of the index tells every binary response."""

    def merge(self, later: Self) -> Self:
        moves = max(self.forward, later.forward), max(self.backward, later.backward), max(self.relative, later.relative)
        return type(self)(self.deviance + later.deviance, *moves, self.is_all_right and later.is_all_right)

    def improves_on(self, earlier: Self) -> bool:
        return self.deviance <= earlier.deviance * (1 + 1e-10) or max(self.forward, self.backward) < _SAFE_STEP


def _only_separates(steps: Sequence[_Progress]) -> bool:
    """A step that makes some rows better and none worse could go on for ever, and so proves separation.

    Beside one far row the others seem still too, but their moves do not die away.
    """
    shares = [step.backward / step.forward if step.forward > 1e-3 else np.inf for step in steps[-4:]]
    if len(shares) < 4 or max(shares) > _STILL:
        return False
    return all(later <= max(0.7 * earlier, _ROUNDING) for earlier, later in pairwise(shares))


def maximise(likelihood: Likelihood, start: LinearPredictor | None = None) -> Plan[Maximum]:
    """`start` is a line on these or other columns. If it leads nowhere, the search begins again without it."""
    if start is not None:
        try:
            return (yield from _search(likelihood, start.values))
        except _BadStart:
            pass
    return (yield from _search(likelihood, None))


def confirm(likelihood: Likelihood, line: LinearPredictor, earlier: Solution) -> Plan[Maximum | None]:
    """For a line that should be the maximum already. None if one more step may move it.

    `earlier` has the line's columns, and their extent in all the rows.
    """
    working = WorkingRegression(likelihood, line.values, is_expected=True)
    solution, deviance = yield from together(
        attempt(_solve(working, earlier)), total(lambda block: likelihood.deviances(working.eta(block), block).sum())
    )
    if isinstance(solution, Undefined):
        return None
    step, spread = solution.line.coefficients - line.coefficients, solution.spread
    # No row's η moves further than this, which mostly spares the pass that would measure it.
    longest = abs(step @ spread.mean) + np.abs(step) @ (spread.high - spread.low)
    if solution.within or not longest < _CONFIRMED * likelihood.family.unit:
        moved = yield from _measure(WorkingRegression(likelihood, solution.line.values), working.index_of)
        if not moved.relative < _CONFIRMED:
            return None
    return Maximum(working, solution, float(deviance))


class _BadStart(Exception):
    pass


def _search(likelihood: Likelihood, start: Values | None) -> Plan[Maximum]:
    first = yield from attempt(_solve(WorkingRegression(likelihood, start or likelihood.rough_index), None))
    if isinstance(first, Undefined):
        raise _BadStart if start else first
    solution, point, share = first, _Iterate(((1.0, first.line),)), 1.0
    reached: _Iterate | None = None
    steps: list[_Progress] = []
    for _ in range(_MOST_STEPS):
        # The step just taken is judged in the passes that find the next.
        working, before = WorkingRegression(likelihood, point), reached or start or likelihood.rough_index
        step, following = yield from together(_measure(working, before), attempt(_solve(working, solution)))
        if start and not reached and max(step.forward, step.backward) > _LONG_STEP:
            raise _BadStart
        if reached and not step.improves_on(steps[-1]):
            share /= max(2, min(step.backward / 20, 1e6))
            point = reached.toward(solution.line, share)
            continue
        steps.append(step)
        direction = point.coefficients - (reached.coefficients if reached and not step.is_all_right else 0)
        if step.is_all_right or _only_separates(steps):
            raise NoMaximum((yield from separation(likelihood, direction, is_proved=True)))
        if isinstance(following, Undefined) or following.rank < first.rank:
            break  # the weights of all the rows that some column rests on have vanished
        if share == 1 and step.relative < _SETTLED:
            if not likelihood.family.is_canonical:
                working = WorkingRegression(likelihood, following.line.values, is_expected=True)
                following = yield from _solve(working, following)
            return Maximum(working, following, step.deviance)
        reached, solution, share = point, following, 1.0
        point = point.toward(solution.line, share)
    raise _BadStart if start else NoMaximum((yield from separation(likelihood, direction, is_proved=False)))


def _solve(working: WorkingRegression, earlier: Solution | None) -> Plan[Solution]:
    model = working.likelihood.model
    layout = model.layout
    if earlier and layout.intercept and (quick := (yield from reweighted(earlier, working.target, working))):
        return quick
    within = yield from absorption(model.effects, working, earlier.within if earlier else None)
    split = Split.of(layout)
    return (yield from solve(layout, working.target, working, intercept=layout.intercept, split=split, within=within))


def _measure(working: WorkingRegression, before: Values) -> Plan[_Progress]:
    likelihood, family = working.likelihood, working.likelihood.family

    def of(block: Block) -> _Progress:
        eta, index = working.eta(block), working.index_of(block)
        sides, moves = family.sides(likelihood.response(block)), (index - before(block)) / family.unit
        gains = sides * moves if family.is_binary else np.where(sides == 0, -np.abs(moves), sides * moves)
        is_all_right = bool((sides * index).min() > 1e-6 and np.isfinite(family.bounds).all())
        relative = float((np.abs(moves) / np.maximum(1, np.abs(eta) / (_FAR * family.unit))).max())
        deviance = float(likelihood.deviances(eta, block).sum())
        return _Progress(deviance, max(0, gains.max()), max(0, -gains.min()), relative, is_all_right)

    return summary(of)
