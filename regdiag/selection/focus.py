"""The focused information criterion (Claeskens and Hjort 2003): the estimated mean squared error of one coefficient."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.selection.problem import ReducedProblem, Subfit


class Focus(Struct, frozen=True):
    contrast: Floats
    """Turns slopes on the centred columns into the coefficient, but for a constant."""
    full_variance: float
    full_estimate: float
    full_spread: float
    """A spread is the coefficient's variance over the error variance."""

    @classmethod
    def on(cls, column: int, problem: ReducedProblem) -> Self:
        if not problem.full.span.kept[column]:
            name = problem.space.layout.names[column]
            raise UserError(f"{option('focus')} cannot be {name}, which is aliased: other terms explain it exactly.")
        contrast = problem.rows.line.columns.unshifted(np.eye(problem.space.layout.width))[column]
        return cls(
            contrast, problem.full_variance(option("criterion", "fic")), *_estimate_and_spread(contrast, problem.full)
        )

    def risk(self, estimate: Floats | float, spread: Floats | float) -> Floats:
        noise = self.full_variance * (self.full_spread - spread)
        return np.asarray(self.full_variance * spread + np.maximum(0, (estimate - self.full_estimate) ** 2 - noise))

    def risk_of(self, fit: Subfit) -> float:
        return float(self.risk(*_estimate_and_spread(self.contrast, fit)))


def _estimate_and_spread(contrast: Floats, fit: Subfit) -> tuple[float, float]:
    in_basis = contrast @ fit.whitener
    return float(in_basis @ fit.span.effects[:, 0]), float(in_basis @ in_basis)
