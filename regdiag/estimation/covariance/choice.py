"""Which covariance is wanted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regdiag.sources.frame import Field, Role

SERIAL_COVARIANCES = ("hac", "ewc")


@dataclass(frozen=True)
class CovarianceChoice:
    kind: str = "classical"
    """classical, hc0 to hc3, hac, ewc, cluster (which is cr1), cr2 or cr3."""
    lags: int | None = None
    clusters: tuple[Field, ...] = ()
    period: Field | None = None
    """In a panel, the time. Then hac and ewc work on the scores summed by period, as Driscoll and Kraay's do."""

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"

    @property
    def allows_dependence(self) -> bool:
        """Whether the errors of different rows may be correlated."""
        return self.kind in SERIAL_COVARIANCES or bool(self.clusters)


def chosen_covariance(options: Mapping[str, Any], default: str) -> CovarianceChoice:
    """From the options that were given. A panel is clustered by its unit, unless they say otherwise."""
    cov, unit, time = (options.get(name) for name in ("cov", "unit", "time"))
    clusters = options.get("cluster") or ((unit,) if unit else ())
    if clusters and cov in (None, "cr1", "cr2", "cr3"):
        kind = "cluster" if cov in (None, "cr1") else cov
        return CovarianceChoice(kind, clusters=tuple(Field(name, Role.GROUP) for name in clusters))
    period = Field(time, Role.TIME) if unit and time and cov in SERIAL_COVARIANCES else None
    return CovarianceChoice(cov or default, options.get("hac_lags"), period=period)
