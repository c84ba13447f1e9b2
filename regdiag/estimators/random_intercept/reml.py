"""The restricted likelihood of a random intercept, from the columns' variation within levels and their means.

With λ the levels' variance over the rows', a level of total weight T counts its mean with the precision T/(1 + λT).
So no row is read again, whatever λ is tried.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats, Ints, lengths
from regdiag.numerics.r_factors import r_factor

_GRID = np.append(0, np.logspace(-4, 16, 41))  # of λ times a usual level's weight
_BISECTIONS = 50


class Derivatives(NamedTuple):
    """What Satterthwaite's degrees of freedom need. The parameters are log σ² and λ."""

    through_ratio: Floats
    """The derivative in λ of the estimates' covariance over σ², in the basis."""
    covariance: Floats
    """Of the two parameters, from their expected information."""


class Components(Struct, frozen=True, eq=False):
    within: Floats
    """The R factor of the columns less their levels' means."""
    between: Floats
    """Rows with the Gram product of the levels' means."""
    weights: Floats
    """For each of those rows, the weight of the levels that it stands for."""
    sizes: Floats
    """Each distinct weight of a level."""
    counts: Ints
    """How many levels have it."""

    @classmethod
    def of(cls, within: Floats, means: Floats, totals: Floats) -> Self:
        """Levels of equal weight have equal precision, so their means shrink to an R factor."""
        sizes, counts = np.unique(totals, return_counts=True)
        if 4 * len(sizes) * len(within) > len(totals):
            return cls(within, means, totals, sizes, counts)
        runs = np.split(means[np.argsort(totals, kind="stable")], np.cumsum(counts)[:-1])
        return cls(within, np.vstack([r_factor(run) for run in runs]), sizes.repeat(len(within)), sizes, counts)

    def times(self, combinations: Floats) -> Self:
        return type(self)(
            self.within @ combinations, self.between @ combinations, self.weights, self.sizes, self.counts
        )

    def factor(self, ratio: float) -> Floats:
        """The R factor of the quasi-demeaned columns."""
        return r_factor(np.vstack([self.within, self.between * np.sqrt(precisions(self.weights, ratio))[:, None]]))

    def best_ratio(self, df: int) -> float:
        """The columns are independent, and the last is the target. Infinite if no row has an error of its own."""
        grid = _GRID * self.counts.sum() / (self.sizes @ self.counts)
        slopes = [self._slope(ratio, df) for ratio in grid]
        if slopes[-1] < 0:
            return math.inf
        # Levels of very unequal size can give the likelihood more than one peak.
        peaks = [0.0] if slopes[0] >= 0 else []
        peaks += [self._root(grid[j], grid[j + 1], df) for j in range(len(grid) - 1) if slopes[j] < 0 <= slopes[j + 1]]
        return min(peaks, key=lambda ratio: self._deviance(ratio, df))

    def derivatives(self, ratio: float, df: int) -> Derivatives:
        """The columns are orthonormal once they are quasi-demeaned."""
        own, by_size = precisions(self.weights, ratio), precisions(self.sizes, ratio)
        pulls = self.between * own[:, None]
        through = pulls.T @ pulls
        trace = self.counts @ by_size - np.trace(through)
        square = self.counts @ by_size**2 - 2 * own @ lengths(pulls.T) ** 2 + (through**2).sum()
        return Derivatives(through, 2 * np.array([[square, -trace], [-trace, df]]) / (df * square - trace**2))

    def _deviance(self, ratio: float, df: int) -> float:
        logs = 2 * np.log(np.abs(np.diag(self.factor(ratio))))
        return float(df * logs[-1] + logs[:-1].sum() + self.counts @ np.log1p(ratio * self.sizes))

    def _slope(self, ratio: float, df: int) -> float:
        """Of the deviance."""
        pulls = (self.between * precisions(self.weights, ratio)[:, None]) @ np.linalg.inv(self.factor(ratio))
        squares = lengths(pulls) ** 2
        return float(self.counts @ precisions(self.sizes, ratio) - squares[:-1].sum() - df * squares[-1])

    def _root(self, low: float, high: float, df: int) -> float:
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._slope(middle, df) < 0 else (low, middle)
        return float(low + high) / 2


def precisions(totals: Floats, ratio: float) -> Floats:
    return totals / (1 + ratio * totals)
