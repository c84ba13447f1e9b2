"""What a search finds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from regdiag.numerics.arrays import Floats
from regdiag.report import Notice
from regdiag.selection.space import Space, Subset


@dataclass(frozen=True)
class Scored:
    space: Space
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


@dataclass(frozen=True)
class Step:
    action: str
    """add or drop."""
    term: str
    after: Scored
    p_value: float = math.nan


@dataclass(frozen=True)
class PathPoint:
    strength: float
    model: Scored
    coefficients: Floats
    standardised: Floats
    """The coefficients times their columns' standard deviations."""


@dataclass(frozen=True)
class Path:
    points: Sequence[PathPoint]
    chosen: PathPoint


@dataclass(frozen=True)
class Average:
    weights: Sequence[float]
    """Of the models listed."""
    coefficients: Floats
    std_errors: Floats
    inclusion: Floats
    """For each term, the weight of the models that have it."""


@dataclass(frozen=True)
class Outcome:
    models: Sequence[Scored]
    """The selected model, and then the runners-up from the best down."""
    evaluated: int
    is_exact: bool
    """Whether no candidate can have a better score."""
    steps: Sequence[Step] = ()
    trail: Sequence[Scored] = ()
    """The models that the method went through, in order."""
    path: Path | None = None
    average: Average | None = None
    warnings: Sequence[Notice] = ()

    @property
    def selected(self) -> Scored:
        return self.models[0]
