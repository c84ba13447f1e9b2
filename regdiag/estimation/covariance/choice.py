"""Which covariance is wanted."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct

from regdiag.design.spec import PanelNames
from regdiag.estimation.covariance_kinds import BY_OPTION, KINDS, CovarianceKind
from regdiag.sources.frame import Field, Role


class CovarianceChoice(Struct, frozen=True):
    kind: str = "classical"
    """One of KINDS."""
    lags: int | None = None
    clusters: tuple[Field, ...] = ()
    period: Field | None = None
    """In a panel, the time. Then hac and ewc work on the scores summed by period, as Driscoll and Kraay's do."""
    strata: Field | None = None
    panel: PanelNames = PanelNames()
    seed: int = 0

    @property
    def declared(self) -> CovarianceKind:
        return KINDS[self.kind]

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"

    @property
    def allows_dependence(self) -> bool:
        """Whether the errors of different rows may be correlated."""
        return self.declared.over == "time" or bool(self.clusters)


def chosen_covariance(options: Mapping[str, Any], default: str) -> CovarianceChoice:
    """From the options that were given. A panel is clustered by its unit, unless they say otherwise."""
    unit, time, strata = (options.get(name) for name in ("unit", "time", "strata"))
    names = tuple(options.get("cluster") or ([unit] if unit else []))
    typed = options.get("cov") or ("cr1" if names else None)
    kind = KINDS["stratified"] if strata else BY_OPTION[typed] if typed else KINDS[default]
    return CovarianceChoice(
        kind.name,
        options.get("hac_lags"),
        tuple(Field(name, Role.GROUP) for name in names) if kind.over == "clusters" else (),
        Field(time, Role.TIME) if unit and time and kind.over == "time" else None,
        Field(strata, Role.GROUP) if strata else None,
        PanelNames(unit, time, names),
        options.get("seed", 0),
    )


def plan_at(place: str) -> Callable[..., Any]:
    """What a CovarianceKind names."""
    plan: Callable[..., Any] = resolve_name(f"{__package__}.{place}")
    return plan
