"""The Poisson likelihood, and what its variance leaves unexplained."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.glm.families import LARGEST_LOG, Family
from regdiag.estimation.glm.fitting import GlmFit, deviance_figures
from regdiag.estimation.glm.result import GlmEstimation
from regdiag.formatting import number
from regdiag.numerics.arrays import Floats
from regdiag.report import Notice


class PoissonFamily(Family):
    name, at_a_bound, ratio_name = "poisson", "is always zero", "rate ratio"

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean))

    def mean(self, eta: Floats) -> Floats:
        """Infinite where it overflows."""
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(eta))

    def slope(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def curvature(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        # In terms of log(μ/y), so that large counts lose no digits.
        excess = np.minimum(eta, LARGEST_LOG) - np.log(np.where(y > 0, y, 1))
        return np.asarray(2 * np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(excess)))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        mean = np.exp(np.minimum(eta, LARGEST_LOG))
        return y - mean, mean

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(y, y) - y - scipy.special.gammaln(y + 1))

    def zero_chances(self, eta: Floats) -> Floats:
        return np.exp(-self.mean(eta))


class CountEstimation(GlmEstimation, frozen=True):
    @classmethod
    def summary_figures(cls, fit: GlmFit) -> Plan[dict[str, Any]]:
        """With the zeros, under any weights, if the response is whole counts."""
        likelihood, family = fit.likelihood, fit.link
        assert isinstance(family, PoissonFamily)

        def sums(block: Block) -> Floats:
            y, chances = likelihood.response(block), family.zero_chances(fit.linear_predictor(block))
            zeros = (likelihood.weighted(column, block).sum() for column in (1.0 * (y == 0), chances))
            return np.array([*zeros, np.count_nonzero(y != np.rint(y))])

        figures, (observed, expected, fractions) = yield from together(deviance_figures(fit), total(sums))
        return figures if fractions else figures | {"zeros": {"observed": float(observed), "expected": float(expected)}}

    def zero_sentences(self) -> Iterator[str]:
        if (zeros := self.fit.figures.get("zeros")) and max(zeros.values()) >= 1:
            weighted = "Weighted zeros" if self.fit.prior_weighting else "Zeros"
            yield f"{weighted}: {zeros['observed']:,.0f} seen, {zeros['expected']:,.0f} expected."


class PoissonEstimation(CountEstimation, frozen=True):
    family = PoissonFamily()

    def variance_sentences(self) -> Iterator[str]:
        if self.fit.df_residual > 0:
            yield f"The variance is {number(self.fit.dispersion)} times the Poisson's."
        yield from self.zero_sentences()

    def warnings(self) -> list[Notice]:
        return self.overdispersed("a Poisson's")
