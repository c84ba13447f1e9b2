"""What every estimator offers, and all that a sandwich covariance needs."""

from collections.abc import Sequence
from typing import Protocol

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.estimation.absorb.effects import Dummies
from regdiag.estimation.basis import Values
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import Field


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

    @property
    def df_inference(self) -> float:
        """Of t, unless the covariance has its own. It is infinite where tests are normal."""

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        """The n − k in the factor of cr1, where effects that are nested in the clusters do not count."""

    def absorbed_term(self, columns: tuple[Field, ...]) -> Dummies | None:
        """That whose levels are these columns' labels. Its codes are several times as quick as the labels."""

    def partialled(self, cluster: Field) -> Plan[Values | None]:
        """Orthonormal columns for what the model spans beyond q and the effects that are nested in the cluster.

        It is Undefined where they are too many.
        """
