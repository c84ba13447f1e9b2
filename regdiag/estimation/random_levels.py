"""The levels of a random intercept, and what each adds to a prediction."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import texts
from regdiag.numerics.labels import LabelIndex
from regdiag.sources.frame import Field


def level_codes(index: LabelIndex, field: Field, block: Block) -> Ints:
    """−1 for a level that the index lacks."""
    return block.remember(index, lambda: index.codes(block.frame.columns[field]))


class RandomLevels(Struct, frozen=True, eq=False, dict=True):
    field: Field
    index: LabelIndex
    ratio: float
    """The levels' variance over that of a row of weight 1."""
    totals: Floats
    """Each level's weight."""
    residuals: Floats
    """Each level's mean residual from the regressors."""
    means: Floats
    """Of each level's regressors, in the basis."""

    def codes(self, block: Block) -> Ints:
        return level_codes(self.index, self.field, block)

    @cached_property
    def reliabilities(self) -> Floats:
        """The share of each level's mean residual that is believed, and last the zero of an unseen level."""
        return np.append(self.ratio * self.totals / (1 + self.ratio * self.totals), 0)

    def shifts(self, block: Block) -> Floats:
        """The best linear unbiased prediction of each row's effect."""
        codes = self.codes(block)
        return np.asarray(self.reliabilities[codes] * self.residuals[codes])

    def pulls(self, block: Block) -> Floats:
        """How far the shifts fall as the estimates rise, in the basis."""
        codes = self.codes(block)
        return np.asarray(self.reliabilities[codes, None] * self.means[codes])

    def doubts(self, block: Block) -> Floats:
        """The variance of each row's effect about its shift, over that of a row of weight 1."""
        return np.asarray(self.ratio * (1 - self.reliabilities[self.codes(block)]))

    def to_json(self) -> dict[str, Any]:
        arrays = {"totals": self.totals, "residuals": self.residuals, "means": self.means.ravel()}
        return {"labels": self.index.labels, "ratio": self.ratio, **arrays}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], field: Field) -> Self:
        labels = saved["labels"] if isinstance(saved["labels"], pa.Array) else texts(saved["labels"])
        totals, residuals, means = (np.asarray(saved[key], dtype=float) for key in ("totals", "residuals", "means"))
        return cls(field, LabelIndex(labels), float(saved["ratio"]), totals, residuals, means.reshape(len(labels), -1))
