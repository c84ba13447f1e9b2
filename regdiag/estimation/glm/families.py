"""A family's link and likelihood, as functions of the linear predictor η."""

from abc import ABC, abstractmethod

import numpy as np

from regdiag.numerics.arrays import Floats

LARGEST_LOG = 300.0  # a step that overshoots must leave a deviance to compare


class Family(ABC):
    name: str
    is_binary: bool
    ratio_name = ""
    """What the exponential of a coefficient is, if anything."""
    is_canonical = True
    """Whether the observed information is the expected one."""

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
