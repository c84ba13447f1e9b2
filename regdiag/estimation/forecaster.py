"""What prediction needs of an estimator. A live fit and a saved one both make it from the estimator's state."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from regdiag.design.layout import Layout
from regdiag.estimation.basis import Basis, Weighting
from regdiag.estimation.random_levels import RandomLevels
from regdiag.estimation.regression import Link, Mean
from regdiag.numerics.arrays import Floats


class ErrorMemory(NamedTuple):
    """What AR(1) errors carry from the fitted rows into a forecast."""

    rho: float
    last_residual: float
    """NaN in a panel."""
    last_coordinates: Floats
    """Of that row's regressors, in the basis."""


class Distribution(Protocol):
    """Of a single outcome, given the linear predictor η."""

    def observed(self, y: Floats) -> Floats:
        """An outcome as the model sees it."""

    def limits(self, eta: Floats, variances: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        """With the chance of lying beyond them, which ties bring below 1 − level. `variances` are those of η."""


class NuisanceError(NamedTuple):
    """What the error of a link's own parameter adds to that of its mean."""

    slope: Callable[[Floats], Floats]
    """Of the mean in the parameter, given η."""
    covariances: Floats
    """Of the parameter with the estimates in the basis, and last with itself."""

    def added_variances(self, link: Link, eta: Floats, coordinates: Floats) -> Floats:
        """On the scale of η."""
        slopes = self.slope(eta) / np.maximum(link.slope(eta), 1e-300)
        return np.asarray(slopes * (2 * coordinates @ self.covariances[:-1] + slopes * self.covariances[-1]))


class Forecaster(Struct, frozen=True, eq=False):
    """The defaults are those of least squares."""

    mean: Mean
    basis: Basis
    weighting: Weighting
    """A new row's error has the fit's variance over this."""
    variance_layout: Layout | None = None
    """The terms that the weighting reads, if it is no column."""
    link: Link | None = None
    distribution: Distribution | None = None
    """Without one, a link gives no forecast limits."""
    nuisance: NuisanceError | None = None
    memory: ErrorMemory | None = None
    levels: RandomLevels | None = None
    quantile: float | None = None
    """The share of outcomes that should fall below a prediction, if that is no mean."""
