"""Anderson and Rubin's (1949) test and confidence set, which hold however weak the instruments are."""

import math
from itertools import pairwise

import numpy as np
from msgspec import Struct

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.instruments.validity import stages_of
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan, all_of, attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import CovarianceChoice, Wald, estimate_covariance
from regdiag.estimators.instruments.strength import outside_part
from regdiag.estimators.instruments.two_stage import TwoStageFit
from regdiag.formatting import number
from regdiag.numerics.arrays import Floats
from regdiag.records import replace


class ConfidenceSet(Struct, frozen=True):
    """The values of the one endogenous coefficient that the test does not reject."""

    term: str
    level: float
    intervals: tuple[tuple[float, float], ...]

    @property
    def limits(self) -> tuple[float, float]:
        """NaN unless the set is one bounded interval."""
        is_interval = len(self.intervals) == 1 and all(map(math.isfinite, self.intervals[0]))
        return self.intervals[0] if is_interval else (math.nan, math.nan)

    @property
    def sentence(self) -> str:
        subject = f"The {100 * self.level:g}% Anderson-Rubin set for {self.term}"
        if not self.intervals:
            return f"{subject} is empty: no value fits all the instruments."
        if math.isinf(self.intervals[0][0]) or math.isinf(self.intervals[-1][1]):
            return f"{subject} is unbounded: the instruments are too weak to confine it."
        spans = " and ".join(f"{number(low)} to {number(high)}" for low, high in self.intervals)
        return f"{subject} is {spans}." if len(self.intervals) == 1 else f"{subject} is not one interval: {spans}."


class _ReducedForm(Struct, frozen=True):
    """The outside instruments' part in one regression on all the instruments."""

    values: Floats
    covariance: Floats
    wald: Wald


def anderson_rubin(model: FittedModel) -> Plan[TestResult]:
    """Of the hypothesis that every endogenous coefficient is zero."""
    stages, choice = stages_of(model.estimation), model.covariance
    testing = _reduced_form(stages, stages.fit.model.target, choice)
    if len(stages.columns) > 1:
        return TestResult.wald((yield from testing).wald)
    reduced, found = yield from together(testing, attempt(confidence_set(stages, choice, model.level)))
    if isinstance(found, Undefined):
        return TestResult.wald(reduced.wald, conf_low=math.nan, conf_high=math.nan)
    result = TestResult.wald(reduced.wald, conf_low=found.limits[0], conf_high=found.limits[1])
    return replace(result, note=found.sentence)


def _reduced_form(stages: TwoStageFit, target: Values, choice: CovarianceChoice) -> Plan[_ReducedForm]:
    fit = yield from stages.on_instruments(target)
    covariance = yield from estimate_covariance(choice, fit)
    contrasts, values = outside_part(stages, fit)
    return _ReducedForm(values, contrasts @ covariance.matrix @ contrasts.T, covariance.wald(contrasts, values))


def confidence_set(stages: TwoStageFit, choice: CovarianceChoice, level: float) -> Plan[ConfidenceSet]:
    """At β̂ + step·t the instruments' coefficients g are linear in t and their covariance V is quadratic, so three
    regressions give both everywhere. The set's edges are the roots of det(critical·V − gg')."""
    fit, first = stages.fit, stages.first_stages[0]
    if fit.is_exact:
        raise Undefined("the model fits exactly")
    step = math.sqrt(fit.rss / first.rss)

    def at(t: float) -> Plan[_ReducedForm]:
        slope = stages.slopes[0] + step * t
        return _reduced_form(stages, lambda block: fit.model.target(block) - slope * first.model.target(block), choice)

    below, middle, above = yield from all_of([at(-1), at(0), at(1)])
    g = [middle.values, (above.values - below.values) / 2]
    v = [middle.covariance, (above.covariance - below.covariance) / 2]
    v.append((above.covariance + below.covariance) / 2 - middle.covariance)
    wald = middle.wald
    from scipy import special  # slow to load

    critical = special.fdtri(wald.restrictions, wald.df, level) * wald.restrictions / wald.shrinkage
    squares = [np.outer(g[0], g[0]), np.outer(g[0], g[1]) + np.outer(g[1], g[0]), np.outer(g[1], g[1])]
    polynomial = [(critical * spread - square) / fit.variance for spread, square in zip(v, squares, strict=True)]

    def is_kept(t: float) -> bool:
        return bool(np.linalg.eigvalsh(polynomial[0] + t * polynomial[1] + t * t * polynomial[2])[0] >= 0)

    edges = [-math.inf, *_real_roots(*polynomial), math.inf]
    kept = [(low, high) for low, high in pairwise(edges) if is_kept(_inside(low, high))]
    intervals = tuple((stages.slopes[0] + step * low, stages.slopes[0] + step * high) for low, high in _merged(kept))
    return ConfidenceSet(stages.names[0], level, intervals)


def _real_roots(constant: Floats, linear: Floats, quadratic: Floats) -> list[float]:
    """Of the determinant of a matrix polynomial, from its companion pencil."""
    zero, one = np.zeros_like(constant), np.eye(len(constant))
    from scipy import linalg  # slow to load

    roots = linalg.eigvals(np.block([[zero, one], [-constant, -linear]]), np.block([[one, zero], [zero, quadratic]]))
    return sorted(set(roots[np.isfinite(roots) & (roots.imag == 0)].real.tolist()))


def _inside(low: float, high: float) -> float:
    if math.isinf(low):
        return 0.0 if math.isinf(high) else high - 1 - abs(high)
    return low + 1 + abs(low) if math.isinf(high) else (low + high) / 2


def _merged(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for low, high in intervals:
        merged.append((merged.pop()[0] if merged and merged[-1][1] == low else low, high))
    return merged
