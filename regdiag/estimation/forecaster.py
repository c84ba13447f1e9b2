"""What prediction needs of an estimator. A live fit and a saved one both make it from the estimator's state."""

from dataclasses import dataclass
from typing import NamedTuple

from regdiag.design.layout import Layout
from regdiag.estimation.basis import Basis, Weighting
from regdiag.estimation.regression import Link, Mean
from regdiag.numerics.arrays import Floats


class ErrorMemory(NamedTuple):
    """What AR(1) errors carry from the fitted rows into a forecast."""

    rho: float
    last_residual: float
    """NaN in a panel."""
    last_coordinates: Floats
    """Of that row's regressors, in the basis."""


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The defaults are those of least squares."""

    mean: Mean
    basis: Basis
    weighting: Weighting
    """A new row's error has the fit's variance over this."""
    variance_layout: Layout | None = None
    """The terms that the weighting reads, if it is no column."""
    link: Link | None = None
    memory: ErrorMemory | None = None
