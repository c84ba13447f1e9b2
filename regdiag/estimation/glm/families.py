"""Each family's link and likelihood, as functions of the linear predictor η."""

from abc import ABC, abstractmethod

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.numerics.arrays import Floats

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
_LARGEST_LOG = 300.0  # a step that overshoots must leave a deviance to compare


class Family(ABC):
    name: str
    is_binary: bool
    ratio_name = ""
    """What the exponential of a coefficient is, if anything."""
    is_canonical = True
    """Whether the observed information is the expected one."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, eta: Floats) -> Floats:
        """Of the mean."""

    @abstractmethod
    def curvature(self, eta: Floats) -> Floats:
        """The mean's second derivative."""

    @abstractmethod
    def variance(self, eta: Floats) -> Floats:
        """Of the response."""

    @abstractmethod
    def deviances(self, y: Floats, eta: Floats) -> Floats: ...

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        """Each row's score in η, and its information."""

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        """Where every mean is its response."""
        return np.zeros(len(y))


class Logit(Family):
    name, is_binary, ratio_name = "logit", True, "odds ratio"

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
        return np.asarray(-self.slope(eta) * np.tanh(eta / 2))

    def variance(self, eta: Floats) -> Floats:
        return self.slope(eta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(2 * (np.log1p(np.exp(-np.abs(eta))) + np.maximum((1 - 2 * y) * eta, 0)))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        odds = np.exp(np.minimum(sign * eta, _LARGEST_LOG))  # of what happened
        miss = 1 / (1 + odds)
        return sign * miss, odds * miss * miss


class Probit(Family):
    name, is_binary, is_canonical = "probit", True, False

    def link(self, mean: Floats) -> Floats:
        return np.asarray(scipy.special.ndtri(mean))

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr(eta))

    def slope(self, eta: Floats) -> Floats:
        return np.asarray(np.exp(-eta * eta / 2 - _LOG_ROOT_TWO_PI))

    def curvature(self, eta: Floats) -> Floats:
        return -eta * self.slope(eta)

    def variance(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr(eta) * scipy.special.ndtr(-eta))

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(-2 * scipy.special.log_ndtr((2 * y - 1) * eta))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        mills = _inverse_mills(sign * eta)
        return sign * mills, mills * (_inverse_mills(-sign * eta) if expected else mills + sign * eta)


class Poisson(Family):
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
        excess = np.minimum(eta, _LARGEST_LOG) - np.log(np.where(y > 0, y, 1))
        return np.asarray(2 * np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(excess)))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        mean = np.exp(np.minimum(eta, _LARGEST_LOG))
        return y - mean, mean

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(y, y) - y - scipy.special.gammaln(y + 1))


def _inverse_mills(z: Floats) -> Floats:
    """φ(z)/Φ(z), also far in the tails."""
    return np.asarray(np.sqrt(2 / np.pi) / scipy.special.erfcx(-z / np.sqrt(2)))


FAMILIES: dict[str, Family] = {family.name: family for family in (Logit(), Probit(), Poisson())}
