"""The two links."""

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.estimation.glm.families import LARGEST_LOG, Family
from regdiag.estimation.glm.result import GlmEstimation
from regdiag.numerics.arrays import Floats

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class LogitFamily(Family):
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
        odds = np.exp(np.minimum(sign * eta, LARGEST_LOG))  # of what happened
        miss = 1 / (1 + odds)
        return sign * miss, odds * miss * miss


class ProbitFamily(Family):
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


def _inverse_mills(z: Floats) -> Floats:
    """φ(z)/Φ(z), also far in the tails."""
    return np.asarray(np.sqrt(2 / np.pi) / scipy.special.erfcx(-z / np.sqrt(2)))


class LogitEstimation(GlmEstimation):
    family = LogitFamily()


class ProbitEstimation(GlmEstimation):
    family = ProbitFamily()
