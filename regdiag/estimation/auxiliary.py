"""The base of the regressions that tests and searches make for themselves."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, known
from regdiag.estimation.absorb.effects import Dummies
from regdiag.estimation.basis import Values
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import Field


class AuxiliaryFit(Struct, frozen=True, eq=False):
    """A ProjectionFit made for a test. Unless it says otherwise, its coefficients are on the orthonormal columns."""

    if TYPE_CHECKING:  # a subclass may make it a field

        @property
        def df_residual(self) -> int: ...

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

    @property
    def df_inference(self) -> float:
        return self.df_residual

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        return known(self.df_residual)

    def absorbed_term(self, columns: tuple[Field, ...]) -> Dummies | None:
        return None

    def partialled(self, cluster: Field) -> Plan[Values | None]:
        return known(None)

    def scores(self, block: Block) -> Floats:
        return self.q(block) * self.residuals(block)[:, None]
