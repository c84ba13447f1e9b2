"""What every estimator offers, and all that a sandwich covariance needs."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from regdiag.design.blocks import Block
from regdiag.numerics.arrays import Floats


class Fit(Protocol):
    """It holds no rows. Its scores are in coordinates in which the information is the identity, so that nothing is
    ill-conditioned, and only the bread goes back to the user's units."""

    @property
    def coefficients(self) -> Floats: ...

    @property
    def bread(self) -> Floats:
        """The coefficients' error is this times the sum of the scores."""

    @property
    def n(self) -> int: ...

    @property
    def df_residual(self) -> int: ...

    @property
    def variance(self) -> float:
        """Of each coordinate of the scores' sum, if the model is right. It is s² for least squares."""

    def scores(self, block: Block) -> Floats:
        """Each row's part in the estimating equations."""


class ProjectionFit(Fit, Protocol):
    """A fit whose scores are orthonormal columns times residuals, as the leverage corrections need."""

    def q(self, block: Block) -> Floats: ...
    def residuals(self, block: Block) -> Floats: ...
    def leverages(self, block: Block) -> Floats: ...


class AuxiliaryFit(ABC):
    """A ProjectionFit made for a test. Unless it says otherwise, its coefficients are on the orthonormal columns."""

    @property
    @abstractmethod
    def coefficients(self) -> Floats: ...

    @abstractmethod
    def q(self, block: Block) -> Floats: ...

    @abstractmethod
    def residuals(self, block: Block) -> Floats: ...

    @property
    def bread(self) -> Floats:
        return np.eye(len(self.coefficients))

    def scores(self, block: Block) -> Floats:
        return self.q(block) * self.residuals(block)[:, None]
