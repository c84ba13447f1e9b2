"""The negative binomial's likelihood, in forms that keep their digits as θ or the counts grow."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.engine.plans import Plan, scan, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Values
from regdiag.estimation.glm.families import LARGEST_LOG
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.estimation.glm.nuisance import NuisanceFamily
from regdiag.estimators.poisson.fitting import PoissonFamily
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.records import replace

_GUESSES = 8.0 ** np.arange(-2, 4)
_LEAST_EXCESS = 1e-6  # of the variance over the mean, as a share; less is taken for none
_STIRLING_FROM = 30
_STIRLING_POWERS = np.array([1, 3, 5, 7, 9])
_STIRLING_SERIES = 1 / np.array([12, -360, 1260, -1680, 1188])


@dataclass(frozen=True)
class NegativeBinomialFamily(NuisanceFamily, PoissonFamily):
    theta: float = math.inf
    """Where it is infinite, this is the Poisson."""

    name, is_orthogonal = "negbin", True
    why_unsettled = f"θ keeps moving. {option('family', 'poisson')} estimates the same mean without it"

    def check(self, model: Model) -> Plan[None]:
        def refuse_fractions(block: Block) -> None:
            y = model.response(block)
            if len(places := np.flatnonzero((y != np.rint(y)) & (y > 0))):
                raise UserError(
                    f"{option('family', self.name)} needs whole counts, and in row {block.frame.rows[places[0]]} "
                    f"{model.equation.response.text} is {y[places[0]]}. For a rate, model the count and add "
                    f"offset(log(exposure)). {option('family', 'poisson')} takes any amount."
                )

        return scan(refuse_fractions, lambda *_: None)

    def variance(self, eta: Floats) -> Floats:
        mean = self.mean(eta)
        return mean if math.isinf(self.theta) else mean * (1 + mean / self.theta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        if math.isinf(theta := self.theta):
            return PoissonFamily.deviances(self, y, eta)
        mean, positive = _finite_mean(eta), np.maximum(y, 1)
        of_counts = _log_ratio(positive * (mean + theta), mean * (positive + theta), theta * (positive - mean))
        return 2 * (y * of_counts - theta * _log_ratio(y + theta, mean + theta, y - mean))

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        mean = _finite_mean(eta)
        shrinkage = 1 / (1 + mean / self.theta)
        information = mean * shrinkage
        return (y - mean) * shrinkage, information if expected else information * shrinkage * (1 + y / self.theta)

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        def of(counts: Floats) -> Floats:
            poisson = PoissonFamily.saturated_log_likelihoods(self, counts)
            if math.isinf(self.theta):
                return poisson
            return np.asarray(poisson + self._stirling_gain(counts, 0) - np.log1p(counts / self.theta) / 2)

        return _by_count(of, y)

    def zero_chances(self, eta: Floats) -> Floats:
        if math.isinf(self.theta):
            return super().zero_chances(eta)
        return np.asarray(np.exp(-self.theta * np.log1p(self.mean(eta) / self.theta)))

    def limits(self, eta: Floats, variances: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        """The fitted distribution's quantiles."""
        mean, theta, tail = self.mean(eta), self.theta, (1 - level) / 2
        law = scipy.stats.nbinom(theta, theta / (theta + mean)) if theta < math.inf else scipy.stats.poisson(mean)
        low, high = law.ppf(tail), law.ppf(1 - tail)
        return low, high, law.cdf(low - 1) + law.sf(high)

    def stepped(self, step: float) -> Self:
        return replace(self, theta=self.theta * math.exp(step))

    def nuisance_derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        theta, mean = self.theta, _finite_mean(eta)
        first = _by_count(lambda k: self._stirling_gain(k, 1) + k / (2 * theta * (theta + k)), y)
        second = _by_count(lambda k: self._stirling_gain(k, 2) - k * (theta + k / 2) / (theta * (theta + k)) ** 2, y)
        miss = (y - mean) / (theta + mean)
        score = theta * (first + _log_ratio(y + theta, mean + theta, y - mean) - miss)
        return score, -score - theta**2 * (second + miss**2 / (theta + y)), -theta * miss * (mean / (theta + mean))

    @property
    def initial(self) -> Self:
        return replace(self, theta=math.inf)

    def guessed(self, likelihood: Likelihood, eta: Values) -> Plan[Self | None]:
        """The moments alone could mislead: one large count that is fitted closely can hide the spread of the rest."""

        def moments(block: Block) -> Floats:
            y, mean = likelihood.response(block), self.mean(eta(block))
            return np.array([likelihood.weighted(part, block).sum() for part in ((y - mean) ** 2 - y, mean**2)])

        excess, squares = yield from total(moments)
        rises = excess > _LEAST_EXCESS * math.sqrt(squares * likelihood.weight_sum)
        thetas = [*_GUESSES, *(_GUESSES[2:] * likelihood.mean_response), squares / excess if rises else math.inf]
        guesses = [replace(self, theta=float(theta)) for theta in thetas]

        def log_likelihoods(block: Block) -> Floats:
            y, values = likelihood.response(block), eta(block)
            rows = (guess.saturated_log_likelihoods(y) - guess.deviances(y, values) / 2 for guess in guesses)
            return np.array([likelihood.weighted(row, block).sum() for row in rows])

        best = guesses[int(np.argmax((yield from total(log_likelihoods))))]
        return None if math.isinf(best.theta) else best

    def _stirling_gain(self, counts: Floats, order: int) -> Floats:
        return np.asarray(_stirling(counts + self.theta, order) - _stirling(np.array([self.theta]), order))


def _finite_mean(eta: Floats) -> Floats:
    return np.asarray(np.exp(np.clip(eta, -LARGEST_LOG, LARGEST_LOG)))


def _log_ratio(top: Floats, bottom: Floats, difference: Floats) -> Floats:
    """With all its digits, whether the ratio is near 1 or near 0."""
    return np.asarray(np.copysign(np.log1p(np.abs(difference) / np.minimum(top, bottom)), difference))


def _by_count(function: Callable[[Floats], Floats], y: Floats) -> Floats:
    """Counts repeat, so a costly function of them is tabled."""
    if y.min() < 0 or y.max() >= len(y):
        return function(y)
    return function(np.arange(y.max() + 1))[y.astype(np.intp)]


def _stirling(x: Floats, order: int) -> Floats:
    """What log Γ(x) has beyond Stirling's formula, or that derivative of it."""
    powers, small = _STIRLING_POWERS, np.minimum(x, _STIRLING_FROM)
    factors = _STIRLING_SERIES * (1, -powers, powers * (powers + 1))[order]
    series = np.polynomial.polynomial.polyval(x**-2.0, factors) / x ** (order + 1)
    if order == 0:
        exact = scipy.special.gammaln(small) - (small - 0.5) * np.log(small) + small - math.log(2 * math.pi) / 2
    elif order == 1:
        exact = scipy.special.digamma(small) - np.log(small) + 0.5 / small
    else:
        exact = scipy.special.zeta(2, small) - 1 / small - 0.5 / small**2
    return np.asarray(np.where(x < _STIRLING_FROM, exact, series))
