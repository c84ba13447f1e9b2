"""A tobit's limits, report and forecasts. Matches AER::tobit in R."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design, Model
from regdiag.design.sample import Sample
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, known, total
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster, NuisanceError
from regdiag.estimation.glm.families import Family
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.estimation.glm.joint_errors import JointEstimates
from regdiag.estimation.glm.result import GlmEstimation
from regdiag.estimation.result import Estimation, Problem
from regdiag.estimators.tobit.family import TobitFamily
from regdiag.formatting import count, number
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.records import replace
from regdiag.report import Notice

_LEAST_PILE, _LEAST_PILED_SHARE = 5, 0.02  # fewer ties at an end that was not named may be rounding


class _End(NamedTuple):
    """One end of the response, as the model sees it."""

    name: str
    value: float
    rows: int
    is_limit: bool


def _ends(model: Model, family: TobitFamily) -> Plan[list[_End]]:
    def response(block: Block) -> Any:
        return family.observed(model.response(block))

    spread = yield from extent(response)
    values = float(spread.low[0]), float(spread.high[0])

    def ties(block: Block) -> Ints:
        return np.array([np.count_nonzero(response(block) == value) for value in values])

    ends = zip(("lower", "upper"), values, (yield from total(ties)).tolist(), family.bounds, strict=True)
    return [_End(name, value, rows, value == limit) for name, value, rows, limit in ends]


class TobitEstimation(GlmEstimation, frozen=True, eq=False):
    ends: Sequence[_End] = ()

    family = TobitFamily()

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        found = yield from super().of(estimator, problem)
        assert isinstance(found, cls)
        ends = yield from _ends(problem.model, found.link)
        figures = {"sigma": found.link.sigma, "censored": sum(end.rows for end in ends if end.is_limit)}
        return replace(found, fit=replace(found.fit, figures=figures), ends=ends)

    @classmethod
    def suited_to(cls, estimator: Estimator, problem: Problem) -> Plan[tuple[Estimator, Family]]:
        given, name = estimator.options, problem.model.equation.response.text
        family = TobitFamily(given.get("lower", -math.inf), given.get("upper", math.inf))
        low, high = yield from _ends(problem.model, family)
        if "lower" not in given and "upper" not in given:
            _require_pile(name, low, high)
            estimator, low = type(estimator)({**given, "lower": low.value}), low._replace(is_limit=True)
            family = replace(family, lower=low.value)
        if low.value == high.value and not (low.is_limit or high.is_limit):
            raise UserError(f"{name} is the same in every row used, so {estimator.mention} has nothing to explain.")
        if sum(end.rows for end in (low, high) if end.is_limit) >= problem.n or low.value == high.value:
            advice = "Check the limits" if low.value == high.value else f"Use {option('family', 'probit')}"
            raise UserError(f"{name} is censored in every row used, so nothing shows its scale. {advice}.")
        return estimator, replace(family, sigma=(high.value - low.value) / 4)

    @classmethod
    def summary_figures(cls, fit: GlmFit) -> Plan[dict[str, Any]]:
        """A deviance would only count the rows."""
        return known({})

    @property
    def link(self) -> TobitFamily:
        assert isinstance(self.fit.link, TobitFamily)
        return self.fit.link

    def variance_sentences(self) -> Iterator[str]:
        piles = [f"{count(end.rows, 'row')} at {end.value:.12g}" for end in self.ends if end.is_limit]
        yield f"Censored: {' and '.join(piles) or 'none'}."
        name = self.fit.model.equation.response.text
        yield f"The coefficients, and σ = {number(self.link.sigma, 4)}, are for {name} before censoring."

    def warnings(self) -> list[Notice]:
        name, notices = self.fit.model.equation.response.text, []
        for end, limit in zip(self.ends, self.link.bounds, strict=True):
            if math.isfinite(limit) and not end.is_limit:
                message = f"No row is censored at {option(end.name, limit)}: {name} goes no farther than {end.value:g}."
                notices.append(Notice("limit-not-reached", message))
            elif not end.is_limit and end.rows >= max(_LEAST_PILE, _LEAST_PILED_SHARE * self.fit.n):
                message = (
                    f"{name} is piled at {end.value:.12g} ({count(end.rows, 'row')}), which is not taken as a limit. "
                    f"If it is one, add {option(end.name, end.value)}."
                )
                notices.append(Notice("piled-at-an-end", message))
        return notices

    def state(self, sample: Sample) -> dict[str, Any]:
        estimates = sample.run(self.estimates(), "Estimating errors")
        assert isinstance(estimates, JointEstimates)
        limits = {name: self.estimator.options.get(name) for name in ("lower", "upper")}
        return limits | {"sigma": self.link.sigma, "log_sigma_covariances": estimates.joint.matrix[-1].copy()}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        lower, upper = state["lower"], state["upper"]
        link = TobitFamily(-math.inf if lower is None else lower, math.inf if upper is None else upper, state["sigma"])
        nuisance = NuisanceError(link.nuisance_slope, np.array(state["log_sigma_covariances"], dtype=float))
        return replace(plain, weighting=None, link=link, distribution=link, nuisance=nuisance)


def _require_pile(name: str, low: _End, high: _End) -> None:
    """Only the lower limit goes without saying."""
    if high.rows > max(low.rows, 1):
        both = f", and {option('lower', low.value)} if that is a limit too" if low.rows > 1 else ""
        raise UserError(
            f"More rows are piled at the greatest {name} than at the least, so name the limits. "
            f"Add {option('upper', high.value)}{both}."
        )
    if low.rows == 1:
        limits = " or ".join(option(end.name, placeholder="X") for end in (low, high))
        raise UserError(
            f"Only one row has the least {name}, {low.value:g}, so nothing shows where it is censored. "
            f"Add {limits}, or drop {option('family', 'tobit')}."
        )
