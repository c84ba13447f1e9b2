"""Numbers held as the unevaluated sum of two floats, which have about 32 digits (Dekker 1971)."""

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats

_SPLITTER = 2.0**27 + 1


class DoubleDouble(Struct, frozen=True):
    """Arrays of them. Operations broadcast as numpy's do."""

    high: Floats
    """The value, rounded to a float."""
    low: Floats

    @classmethod
    def of(cls, values: Floats) -> "DoubleDouble":
        return cls(values, np.zeros_like(values))

    def __getitem__(self, rows: slice) -> "DoubleDouble":
        return DoubleDouble(self.high[rows], self.low[rows])

    def __add__(self, other: "DoubleDouble") -> "DoubleDouble":
        leading = _exact_sum(self.high, other.high)
        return _exact_sum(leading.high, leading.low + (self.low + other.low))

    def __mul__(self, factor: Floats) -> "DoubleDouble":
        product = self.high * factor
        (a, b), (c, d) = _halves(self.high), _halves(factor)
        return _exact_sum(product, ((a * c - product) + a * d + b * c) + b * d + self.low * factor)

    def sum(self) -> "DoubleDouble":
        """Along the first axis, in pairs."""
        terms = self
        while (half := len(terms.high) // 2) > 0:
            pairs, odd = terms[:half] + terms[half : 2 * half], terms[2 * half :]
            terms = DoubleDouble(np.concatenate([pairs.high, odd.high]), np.concatenate([pairs.low, odd.low]))
        return DoubleDouble(terms.high[0], terms.low[0])


def _exact_sum(a: Floats, b: Floats) -> DoubleDouble:
    rounded = a + b
    from_b = rounded - a
    return DoubleDouble(rounded, (a - (rounded - from_b)) + (b - from_b))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Two parts of 26 bits, whose products are exact."""
    scaled = _SPLITTER * values
    upper = scaled - (scaled - values)
    return upper, values - upper
