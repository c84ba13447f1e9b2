"""The order statistics of residuals, from which empirical and adaptive intervals are made."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.gather import order_statistics
from regdiag.engine.plans import Plan, total
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints

_LEVELS = [percent / 100 for percent in range(1, 95)] + [mille / 1000 for mille in range(950, 1000)] + [0.9995, 0.9999]


class Tails(Struct, frozen=True):
    """Order statistics j and n + 1 − j, for some j."""

    n: int
    ranks: Ints
    lower: Floats
    upper: Floats

    @classmethod
    def on_a_grid(cls, residuals: Floats, also_at: float) -> Self:
        """For a grid of levels, and one more."""
        ordered, n = np.sort(residuals), len(residuals)
        ranks = np.array(sorted({max(1, _rank(n, level)) for level in (*_LEVELS, also_at, 1, 0)}))[:n]
        return cls(n, ranks, ordered[ranks - 1], ordered[n - ranks])

    @classmethod
    def exactly_at(cls, residuals: Callable[[Block], Floats], level: float) -> Plan[Self]:
        """Of any number of rows."""
        n = yield from total(lambda block: len(residuals(block)))
        j = _rank(n, level)
        ends = (yield from order_statistics(residuals, [j - 1, n - j], n)) if j else np.full(2, np.nan)
        return cls(n, np.array([j]), ends[:1], ends[1:])

    def at(self, level: float) -> tuple[float, float]:
        if _rank(self.n, level) < 1:
            raise UserError(
                f"A {100 * level:g}% interval from the residuals needs "
                f"{math.ceil(2 / (1 - Fraction(str(level)))) - 1:,} of them, and the fit has {self.n:,}. "
                f"Lower {option('level')}, or use {option('interval', 'normal')}."
            )
        return self.nearest(level)

    def nearest(self, level: float) -> tuple[float, float]:
        """The extremes, if the residuals are too few for this level."""
        j = _rank(self.n, level)
        return float(np.interp(j, self.ranks, self.lower)), float(np.interp(j, self.ranks, self.upper))

    def beyond(self, low: float, high: float) -> tuple[int, int]:
        """How many of the residuals lie below the first limit, and how many above the second."""
        if not self.n:
            return 0, 0
        below, above = (
            np.interp(limit, side, self.ranks, 0) for limit, side in [(low, self.lower), (-high, -self.upper)]
        )
        return int(below), int(above)


def _rank(n: int, level: float) -> int:
    """In exact arithmetic, since (n + 1)(1 − level)/2 is often a whole number."""
    numerator, denominator = _tail(level)
    return (n + 1) * numerator // denominator


@cache
def _tail(level: float) -> tuple[int, int]:
    return ((1 - Fraction(str(level))) / 2).as_integer_ratio()
