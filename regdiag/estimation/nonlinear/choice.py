"""Which nonlinear model is asked for. This file loads nothing slow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LINKS = ("exp-link", "logistic-link", "probit-link")
KINDS_ON_A_COLUMN = ("power", "box-cox", "exp-regressor", "kink", "smooth-transition", "threshold")
KINDS = (*LINKS, *KINDS_ON_A_COLUMN)


@dataclass(frozen=True)
class NonlinearChoice:
    kind: str | None
    """One of KINDS, or None for a free-form mean."""
    start: Mapping[str, float] = field(default_factory=dict)
    level: float = 0.95
    """Of the threshold's interval."""
    seed: int = 0
