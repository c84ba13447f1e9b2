"""What a search finds."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats
from regdiag.report import Notice
from regdiag.selection.space import ModelSpace, Subset


class ScoredModel(Struct, frozen=True):
    space: ModelSpace
    terms: Subset
    k: int
    loss: float
    """What searches minimise. It is infinite for a model that cannot be chosen."""
    score: float
    undefined: str = ""
    """Why the score is NaN, if it is."""

    @property
    def labels(self) -> list[str]:
        return [self.space.labels[i] for i in sorted(self.terms)]

    @property
    def formula(self) -> str:
        return self.space.formula(self.terms)


class SelectionStep(Struct, frozen=True):
    action: str
    """add or drop."""
    term: str
    after: ScoredModel
    p_value: float = math.nan


class PathPoint(Struct, frozen=True):
    lambda_: float
    model: ScoredModel
    coefficients: Floats
    standardised: Floats
    """The coefficients times their columns' standard deviations."""


class PenaltyPath(Struct, frozen=True):
    points: Sequence[PathPoint]
    chosen: PathPoint


class Average(Struct, frozen=True):
    weights: Sequence[float]
    """Of the models listed."""
    coefficients: Floats
    std_errors: Floats
    inclusion: Floats
    """For each term, the weight of the models that have it."""

    def inclusion_by_column(self, space: ModelSpace) -> Floats:
        """Each term's inclusion, repeated for its columns."""
        shares = np.ones(space.layout.width)
        for columns, share in zip(space.term_columns, self.inclusion, strict=True):
            shares[columns] = share
        return shares


class SearchResult(Struct, frozen=True):
    models: Sequence[ScoredModel]
    """The selected model, and then the runners-up from the best down."""
    evaluated: int
    is_exact: bool
    """Whether no candidate can have a better score."""
    steps: Sequence[SelectionStep] = ()
    trail: Sequence[ScoredModel] = ()
    """The models that the method went through, in order."""
    path: PenaltyPath | None = None
    average: Average | None = None
    warnings: Sequence[Notice] = ()

    @property
    def selected(self) -> ScoredModel:
        return self.models[0]

    @property
    def has_own_coefficients(self) -> bool:
        """A penalty or an average gives coefficients that are not those of least squares on the selected terms."""
        return bool(self.path or self.average)
