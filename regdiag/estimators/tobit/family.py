"""The likelihood of a censored normal response. η is the mean before censoring, and `mean` that after it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, total
from regdiag.estimation.basis import Values
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.estimation.glm.newton import NoMaximum
from regdiag.estimation.glm.normal import density, inverse_mills
from regdiag.estimation.glm.nuisance import NuisanceFamily
from regdiag.numerics.arrays import Floats, Ints
from regdiag.records import replace

_FAR = 38.0  # in σ; a limit that is farther has no chance left
_EXACT = 1e-11  # of the first σ


@dataclass(frozen=True)
class TobitFamily(NuisanceFamily):
    lower: float = -math.inf
    upper: float = math.inf
    sigma: float = 1.0

    name, at_a_bound, is_orthogonal = "tobit", "is always censored", False
    why_unsettled = "σ keeps shrinking, as it does when the terms fit the uncensored rows exactly. Drop some terms"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lower, self.upper

    @property
    def unit(self) -> float:
        return self.sigma

    def observed(self, y: Floats) -> Floats:
        return np.clip(y, self.lower, self.upper)

    def rough_eta(self, y: Floats, mean_response: float) -> Floats:
        return y

    def link(self, mean: Floats) -> Floats:
        """Only where nothing is censored is it the inverse of `mean`."""
        return mean

    def mean(self, eta: Floats) -> Floats:
        """Each limit adds to the clipped η what is beyond it on its far side, so that no digits cancel."""
        low, high = self._distances(eta)
        return self.observed(eta) + self.sigma * (_overshoot(np.abs(low)) - _overshoot(np.abs(high)))

    def slope(self, eta: Floats) -> Floats:
        """Also the chance of not being censored."""
        low, high = self._distances(eta)
        sign = np.where(low > 0, -1, 1)
        return np.asarray(sign * (scipy.special.ndtr(sign * high) - scipy.special.ndtr(sign * low)))

    def curvature(self, eta: Floats) -> Floats:
        low, high = self._distances(eta)
        return (density(low) - density(high)) / self.sigma

    def nuisance_slope(self, eta: Floats) -> Floats:
        """Of the mean, in log σ."""
        low, high = self._distances(eta)
        return self.sigma * (density(low) - density(high))

    def variance(self, eta: Floats) -> Floats:
        low, high = self._distances(eta)
        centre = np.clip(0, low, high)  # moments about the clipped η, to keep the digits
        between, edges = self.slope(eta), density(low) - density(high)
        squares = (1 + centre**2) * between + low * density(low) - high * density(high) - 2 * centre * edges
        squares += (low - centre) ** 2 * scipy.special.ndtr(low) + (high - centre) ** 2 * scipy.special.ndtr(-high)
        shift = _overshoot(np.abs(low)) - _overshoot(np.abs(high))
        return np.asarray(self.sigma**2 * np.maximum(squares - shift**2, 1e-300))

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        z, censored, sides = self._standardized(y, eta)
        found = z * z
        found[censored] = -2 * scipy.special.log_ndtr(-sides * z[censored])
        return found

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        return np.where(self.sides(y) == 0, -math.log(self.sigma * math.sqrt(2 * math.pi)), 0)

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        _, errors, information = self._expected_errors(y, eta)
        if expected:
            low, high = self._distances(eta)
            at_limits = (density(z) * (z + inverse_mills(z)) for z in (low, -high))
            information = self.slope(eta) + sum(at_limits)
        return errors / self.sigma, information / self.sigma**2

    def nuisance_derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        z, errors, information = self._expected_errors(y, eta)
        shared = errors + z * information
        return z * errors - (self.sides(y) == 0), z * shared, shared / self.sigma

    def limits(self, eta: Floats, variances: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        """The normal limits before censoring, censored."""
        spread = np.sqrt(self.sigma**2 + variances)
        low, high = (self.observed(eta + side * scipy.special.ndtri((1 + level) / 2) * spread) for side in (-1, 1))
        below = (low > self.lower) * scipy.special.ndtr((low - eta) / spread)
        return low, high, below + (high < self.upper) * scipy.special.ndtr((eta - high) / spread)

    def stepped(self, step: float) -> Self:
        return replace(self, sigma=self.sigma * math.exp(step))

    def guessed(self, likelihood: Likelihood, eta: Values) -> Plan[Self | None]:
        def sums(block: Block) -> Floats:
            y = likelihood.response(block)
            weights = likelihood.weighted(1.0 * (self.sides(y) == 0), block)
            return np.array([weights @ ((y - eta(block)) / self.sigma) ** 2, weights.sum()])

        squares, weight = yield from total(sums)
        if not squares > _EXACT**2 * weight:
            raise NoMaximum(f"The tobit fit did not converge: {self.why_unsettled}.")
        return self.stepped(math.log(squares / weight) / 2)

    def _distances(self, eta: Floats) -> tuple[Floats, Floats]:
        """Of the limits from η, in σ."""
        low, high = (np.clip((limit - eta) / self.sigma, -_FAR, _FAR) for limit in self.bounds)
        return low, high

    def _standardized(self, y: Floats, eta: Floats) -> tuple[Floats, Ints, Floats]:
        """The residuals in σ, and the places and sides of the censored rows."""
        sides = self.sides(y)
        censored = np.flatnonzero(sides)
        return (y - eta) / self.sigma, censored, sides[censored]

    def _expected_errors(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """In σ: the residual, the error that it implies, and the slope of the one in the other."""
        z, censored, sides = self._standardized(y, eta)
        errors, information = z.copy(), np.ones(len(z))
        mills = inverse_mills(depth := -sides * z[censored])
        errors[censored], information[censored] = sides * mills, np.clip(mills * (mills + depth), 0, 1)
        return z, errors, information


def _overshoot(z: Floats) -> Floats:
    """The mean of what a standard normal has beyond z."""
    return np.asarray(np.where(z >= _FAR, 0, density(z) - z * scipy.special.ndtr(-z)))
