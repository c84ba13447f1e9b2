"""Errors that follow an AR(1), by iterated Prais-Winsten."""

from dataclasses import dataclass

from regdiag.estimation.regression import RegressionFit


@dataclass(frozen=True)
class Ar1:
    rho: float
    iterations: int
    untransformed: RegressionFit
    """The plain fit of the same rows."""
