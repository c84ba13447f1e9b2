"""The two links, and what the response turns out to be."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.glm.families import LARGEST_LOG, Family
from regdiag.estimation.glm.fitting import GlmFit, deviance_figures, ranking_of
from regdiag.estimation.glm.normal import density, inverse_mills
from regdiag.estimation.glm.result import GlmEstimation
from regdiag.estimation.result import Problem
from regdiag.estimators.binary.shares import ShareFamily, TrialsFamily
from regdiag.formatting import number
from regdiag.numerics.arrays import Floats
from regdiag.report import Notice
from regdiag.traits import Trait


class BinaryFamily(Family):
    at_a_bound, is_binary, mean_name = "never varies", True, "probability"

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def rough_eta(self, y: Floats, mean_response: float) -> Floats:
        return np.full(len(y), self.link(np.array(mean_response)))


class LogitFamily(BinaryFamily):
    name, ratio_name = "logit", "odds ratio"

    def link(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(mean / (1 - mean)))

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-eta)))

    def slope(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return np.asarray(odds / (1 + odds) ** 2)

    def curvature(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return np.asarray(np.copysign(odds * (1 - odds), -eta) / ((1 + odds) ** 2 * (1 + odds)))

    def variance(self, eta: Floats) -> Floats:
        return self.slope(eta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(2 * (np.log1p(np.exp(-np.abs(eta))) + np.maximum((1 - 2 * y) * eta, 0)))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        odds = np.exp(np.minimum(sign * eta, LARGEST_LOG))  # of what happened
        miss = 1 / (1 + odds)
        return sign * miss, odds * miss * miss


class ProbitFamily(BinaryFamily):
    name, is_canonical = "probit", False

    def link(self, mean: Floats) -> Floats:
        return np.asarray(scipy.special.ndtri(mean))

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr(eta))

    def slope(self, eta: Floats) -> Floats:
        return density(eta)

    def curvature(self, eta: Floats) -> Floats:
        return -eta * self.slope(eta)

    def variance(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr(eta) * scipy.special.ndtr(-eta))

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(-2 * scipy.special.log_ndtr((2 * y - 1) * eta))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        mills = inverse_mills(sign * eta)
        return sign * mills, mills * (inverse_mills(-sign * eta) if expected else mills + sign * eta)


class BinaryEstimation(GlmEstimation, frozen=True):
    @classmethod
    def suited_to(cls, estimator: Estimator, problem: Problem) -> Plan[tuple[Estimator, Family]]:
        response, spec = problem.model.response, problem.design.spec

        def fractions(block: Block) -> int:
            return int(np.count_nonzero((response(block) > 0) & (response(block) < 1)))

        if spec.trials:
            return estimator, TrialsFamily(cls.family, spec.trials)
        if not (estimator.has(Trait.SHARES) or problem.near) and (yield from total(fractions)):
            estimator = type(estimator)({**estimator.options, "fractional": True})
        return estimator, ShareFamily(cls.family) if estimator.has(Trait.SHARES) else cls.family

    @classmethod
    def summary_figures(cls, fit: GlmFit) -> Plan[dict[str, Any]]:
        if fit.link.is_quasi:
            return (yield from deviance_figures(fit))
        figures, ranking = yield from together(deviance_figures(fit), ranking_of(fit))
        return figures | {"auc": ranking.auc}

    def variance_sentences(self) -> Iterator[str]:
        fit, name = self.fit, self.fit.model.equation.response.text
        if fit.link.is_quasi:
            yield f"{name} is a share, so only its mean is modelled, and there is no likelihood."
        elif self.has(Trait.SHARES) and fit.df_residual > 0:
            trials, dispersion = fit.likelihood.weight_sum, number(fit.dispersion)
            yield f"Over {trials:,.0f} trials, the variance is {dispersion} times the binomial's."

    def warnings(self) -> list[Notice]:
        return self.overdispersed("a binomial's") if self.problem.design.spec.trials else []

    def state(self, sample: Sample) -> dict[str, Any]:
        shares = {name: value for name, value in self.estimator.options.items() if name in ("trials", "fractional")}
        return {"options": shares} if shares else {}


class LogitEstimation(BinaryEstimation, frozen=True):
    family = LogitFamily()


class ProbitEstimation(BinaryEstimation, frozen=True):
    family = ProbitFamily()
