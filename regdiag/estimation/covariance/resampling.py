"""Methods that keep cr1's errors, and find p-values and limits in their own way."""

from typing import Protocol

from regdiag.numerics.arrays import Floats

DRAWS = 9_999


class Resampling(Protocol):
    """Each row of `contrasts` is a combination in the basis, and `values` are their estimates.

    Both methods give NaN for a combination that they cannot serve.
    """

    def p_values(self, values: Floats, contrasts: Floats) -> Floats: ...

    def limits(self, values: Floats, contrasts: Floats, level: float) -> Floats:
        """A row for each, with its lower and upper limit."""

    def describe(self, level: float) -> str:
        """Where the p-values and limits come from."""
