"""The Poisson likelihood, and what its variance leaves unexplained."""

from collections.abc import Iterator

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.estimation.glm.families import LARGEST_LOG, Family
from regdiag.estimation.glm.result import GlmEstimation
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import chi_squared_p
from regdiag.phrasing import number
from regdiag.report import Notice

_FAR_ABOVE = 1.5
_CHANCE = 0.001


class PoissonFamily(Family):
    name, is_binary, ratio_name = "poisson", False, "rate ratio"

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


class PoissonEstimation(GlmEstimation):
    family = PoissonFamily()

    def variance_sentences(self) -> Iterator[str]:
        if self.fit.df_residual > 0:
            yield f"The variance is {number(self.fit.dispersion)} times the Poisson's."

    def warnings(self) -> list[Notice]:
        fit = self.fit
        # Weights may count repeated rows, and then a right model has their mean as its dispersion.
        if self.estimator.covariance.is_robust or fit.prior_weighting:
            return []
        if not (fit.dispersion > _FAR_ABOVE and chi_squared_p(fit.rss, fit.df_residual) < _CHANCE):
            return []
        message = (
            f"The counts have {number(fit.dispersion)} times a Poisson's variance, so classical errors are too small."
        )
        return [Notice("overdispersed", f"{message} Use {option('cov', 'hc1')}.")]
