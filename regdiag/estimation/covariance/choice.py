"""Which covariance is wanted."""

from dataclasses import dataclass

from regdiag.sources.frame import Field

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
