"""The results: a verdict on each assumption, and on each effect."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from regdiag.report import Status

if TYPE_CHECKING:  # the gate reads the names below without loading the checks
    from regdiag.verdicts.case import Case

ASSUMPTIONS = (
    *("form", "variance", "independence", "stability", "normality", "collinearity", "influence"),
    *("stationarity", "instruments", "parallel-trends", "overlap", "missing", "forecasts", "population"),
)
ALWAYS_LISTED = ASSUMPTIONS[: ASSUMPTIONS.index("instruments")]
"""The others are listed only where a check of them applies."""
WORST_FIRST = ("violated", "caution", "ok", "not_checked")


class Verdict(Struct, frozen=True):
    """On one assumption."""

    name: str
    status: Status
    finding: str
    cured: "Case | None" = None
    """The model with this fault's cure, and the cures before it."""
    explained_by: str | None = None
    is_notable: bool = True
    """False where the finding says no more than that nothing is wrong, or that the assumption does not arise."""


class EffectVerdict(Struct, frozen=True):
    term: str
    given: dict[str, float]
    checked: dict[str, float] | None
    status: Literal["holds", "moves", "unknown"]
    reason: str | None = None
    """Why it is unknown, or has no checked figures."""
