"""A family's link and likelihood, as functions of the linear predictor η."""

import math
from abc import ABC, abstractmethod

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.engine.plans import Plan, known
from regdiag.numerics.arrays import Floats

LARGEST_LOG = 300.0  # a step that overshoots must leave a deviance to compare


class Family(ABC):
    name: str
    at_a_bound: str
    """What is said of a response that stays at one of its bounds."""
    is_binary = False
    """Whether the response is yes or no, so that the mean settles its variance."""
    is_quasi = False
    """Whether the variance is known only up to a factor, and the likelihood is a pretence."""
    is_canonical = True
    """Whether the observed information is the expected one."""
    own_parameters = 0
    """Beside the coefficients."""
    mean_name = "mean"
    ratio_name = ""
    """What the exponential of a coefficient is, if anything."""

    @property
    def bounds(self) -> tuple[float, float]:
        """Of the response. A row at one of them is predicted the better, the farther η goes that way."""
        return 0.0, math.inf

    @property
    def unit(self) -> float:
        """A change in η that matters."""
        return 1.0

    def sides(self, y: Floats) -> Floats:
        """−1 at the lower bound, 1 at the upper, and 0 between."""
        return np.subtract(y >= self.bounds[1], y <= self.bounds[0], dtype=float)

    def observed(self, y: Floats) -> Floats:
        """The response as the model sees it."""
        return y

    def check(self, model: Model) -> Plan[None]:
        """Refuse a response that is within the bounds, and yet not of this family."""
        return known(None)

    def rough_eta(self, y: Floats, mean_response: float) -> Floats:
        return self.link((y + mean_response) / 2)

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, eta: Floats) -> Floats:
        """Of the mean."""

    @abstractmethod
    def curvature(self, eta: Floats) -> Floats:
        """The mean's second derivative."""

    @abstractmethod
    def variance(self, eta: Floats) -> Floats:
        """Of the response."""

    @abstractmethod
    def deviances(self, y: Floats, eta: Floats) -> Floats: ...

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        """Each row's score in η, and its information."""

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        """Where every mean is its response."""
        return np.zeros(len(y))

    def log_constants(self, y: Floats, block: Block) -> Floats | float:
        """What the log-likelihood has from other columns than the response, whatever the parameters."""
        return 0.0
