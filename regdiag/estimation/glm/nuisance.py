"""A family with a parameter of its own, such as a tobit's σ, which is estimated with the coefficients."""

import math
from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, ignoring_float_errors, together, total
from regdiag.estimation.basis import Basis, Values
from regdiag.estimation.glm.families import Family
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.estimation.glm.newton import Maximum, NoMaximum, confirm
from regdiag.estimation.glm.pilot import maximise_from_pilot, pilot_maximum
from regdiag.estimation.glm.steps import moved, weighted_products
from regdiag.estimation.solution import LinearPredictor
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.records import replace

_MOST_PASSES, _MOST_AFTER_A_PILOT = 200, 8
_LONGEST_STEP = 1.5  # in the parameter's log
_SHORT, _SETTLED = 1e-1, 1e-4  # in standard errors; the point that a step reaches is off by its square
_SETTLED_PARAMETER = 1e-3  # in its log, where the likelihood is too flat for standard errors to tell


class NuisanceFamily(Family):
    """Its methods hold the parameter at one value. Steps and derivatives are in its log."""

    is_canonical, own_parameters = False, 1
    is_orthogonal: bool
    """Whether the parameter's error leaves those of the coefficients alone."""
    why_unsettled: str
    """A clause on what may keep the parameter moving."""

    @abstractmethod
    def stepped(self, step: float) -> Self: ...

    @abstractmethod
    def nuisance_derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's score, its observed information, and its information that is shared with η."""

    @property
    def initial(self) -> Self:
        """That under which the coefficients are first found."""
        return self

    @abstractmethod
    def guessed(self, likelihood: Likelihood, eta: Values) -> Plan[Self | None]:
        """Where to start, given those coefficients. None if the maximum is at `initial`."""


class Quadratic(NamedTuple):
    """The log-likelihood near a point, in a basis and then the parameter."""

    value: float
    score: Floats
    information: Floats

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in self)

    def step(self) -> Floats:
        """Newton's, unless that would move the parameter too far or downhill. The rest is concave."""
        shared = self.information[:-1, -1]
        alone, drag = np.linalg.lstsq(self.information[:-1, :-1], side_by_side(self.score[:-1], shared))[0].T
        slope, curvature = self.score[-1] - shared @ alone, self.information[-1, -1] - shared @ drag
        own = slope / max(curvature, abs(slope) / _LONGEST_STEP, 1e-300)
        return np.append(alone - drag * own, own)


def quadratic(likelihood: Likelihood, line: LinearPredictor, basis: Basis) -> Plan[Quadratic]:
    family = _family(likelihood)

    def columns(block: Block) -> list[Floats]:
        y, eta = likelihood.response(block), line.values(block) + likelihood.model.offset(block)
        values = family.saturated_log_likelihoods(y) - family.deviances(y, eta) / 2
        found = *family.derivatives(y, eta, expected=False), *family.nuisance_derivatives(y, eta), values
        return [likelihood.weighted(column, block) for column in found]

    def pick(block: Block, *places: int) -> list[Floats]:
        return [block.remember(columns, lambda: columns(block))[place] for place in places]

    (information, products), (own_score, own_information, value) = yield from together(
        weighted_products(basis, lambda block: pick(block, 1)[0], lambda block: side_by_side(*pick(block, 0, 4))),
        total(lambda block: np.array([column.sum() for column in pick(block, 2, 3, 5)])),
    )
    score, shared = products.T
    bordered = np.block([[information, shared[:, None]], [shared, own_information]])
    return Quadratic(value, np.append(score, own_score), bordered)


def maximise_jointly(likelihood: Likelihood, n: int) -> Plan[Maximum]:
    """The coefficients come first, as separation does not depend on the parameter, and then both move together."""
    initial = _family(likelihood).initial
    likelihood = yield from likelihood.under(initial)
    pilot = yield from pilot_maximum(likelihood, n, lambda rows: maximise_jointly(likelihood, rows))
    if pilot and (reached := _family(pilot.working.likelihood)) != initial:
        # Where the likelihood is all but flat, the rest of the rows may put the maximum at `initial`.
        found = yield from _climb(replace(likelihood, family=reached), pilot, n, _MOST_AFTER_A_PILOT)
        if found:
            return found
    first = yield from maximise_from_pilot(likelihood, n)
    guess = yield from initial.guessed(likelihood, first.working.eta)
    if guess is None:
        return first
    if found := (yield from _climb(replace(likelihood, family=guess), first, n, _MOST_PASSES)):
        return found
    raise NoMaximum(f"The {initial.name} fit did not converge: {initial.why_unsettled}.")


def _climb(likelihood: Likelihood, start: Maximum, n: int, passes: int) -> Plan[Maximum | None]:
    """Newton's method, with halved steps where the likelihood would fall."""
    line, basis, family = start.solution.line, start.solution.basis, _family(likelihood)
    step: Floats = np.zeros(basis.rank + 1)
    reached, length = -np.inf, np.inf
    for _ in range(passes):
        tried_line, tried = moved(line, basis, step[:-1]), family.stepped(step[-1])
        here = yield from ignoring_float_errors(quadratic(replace(likelihood, family=tried), tried_line, basis))
        if not (here.is_finite and (here.value >= reached or length < _SHORT)):
            step, length = step / 2, length / 2
            continue
        line, family, reached, step = tried_line, tried, here.value, here.step()
        length = math.sqrt(abs(float(step @ here.score)) * n / likelihood.weight_sum)
        if length < _SETTLED and abs(step[-1]) < _SETTLED_PARAMETER:
            settled = yield from likelihood.under(family.stepped(step[-1]))
            return (yield from confirm(settled, moved(line, basis, step[:-1]), start.solution))
    return None


def _family(likelihood: Likelihood) -> NuisanceFamily:
    assert isinstance(likelihood.family, NuisanceFamily)
    return likelihood.family
