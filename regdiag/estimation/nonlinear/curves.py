"""Nonlinear means at given parameters. This file loads nothing slow."""

from abc import ABC, abstractmethod
from typing import Any

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.numerics.arrays import Floats


class Curve(ABC):
    """A Mean that is not a Line."""

    @property
    @abstractmethod
    def coefficients(self) -> Floats: ...

    @abstractmethod
    def values(self, block: Block) -> Floats: ...

    @abstractmethod
    def jacobian(self, block: Block) -> Floats:
        """One column for each coefficient. The Fit's basis is built on exactly these columns."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    def residuals(self, target: Floats, block: Block) -> Floats:
        return target - self.values(block)


def curve_from_json(saved: dict[str, Any], design: Design) -> Curve:
    raise NotImplementedError
