"""The options that every command has."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import ClassVar

from regdiag.errors import UserError
from regdiag.estimation.nonlinear.choice import KINDS_ON_A_COLUMN
from regdiag.mentions import Setting, given, option

_EXCLUSIVE = {
    ("weights", "fgls"): f"{option('fgls')} estimates the weights itself",
    ("model", "start"): f"{option('model')} finds its own starting values",
    ("restrict", "model"): f"write the restriction into a {option('start')} model instead",
    ("restrict", "start"): "write the restriction into the formula instead",
}
_OTHER_ESTIMATORS = ("fgls", "restrict", "model", "start")
_NOT_BUILT_WITH = {
    "absorb": ("model", "start", "ar1", "resistant"),
    "ar1": ("fgls", "model", "start", "weights", "resistant", "instrument", "family"),
    "resistant": (*_OTHER_ESTIMATORS, "instrument", "family"),
    "instrument": (*_OTHER_ESTIMATORS, "family"),
    "family": _OTHER_ESTIMATORS,
}
_CLUSTERED = ("cr1", "cr2", "cr3")

WHICH_ROBUST = (
    f"'Robust' means two things. For errors that allow unequal variance, use {option('cov', 'hc3')}. "
    f"For a fit that bad rows cannot move, use {option('resistant', True)}."
)


def comma_list(texts: Iterable[str]) -> list[str]:
    """The items of an option that takes a comma list and may be repeated."""
    return list(dict.fromkeys(item.strip() for text in texts for item in text.split(",") if item.strip()))


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Those that every command has."""

    formula: str
    where: str | None = None
    time: str | None = None
    id: str | None = None
    unit: str | None = None
    absorb: str | None = None
    instrument: str | None = None
    family: str | None = None
    ar1: bool = False
    resistant: bool = False
    weights: str | None = None
    fgls: str | None = None
    skedastic: str | None = None
    floor: float | None = None
    iterate: bool = False
    restrict: str | None = None
    restrict_method: str | None = None
    model: str | None = None
    on: str | None = None
    start: str | None = None
    cov: str | None = None
    hac_lags: int | None = None
    cluster: tuple[str, ...] = ()
    level: float | None = None
    alpha: float | None = None
    sep: str | None = None
    decimal: str | None = None
    na: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    case: str | None = None
    dates: str | None = None
    seed: int | None = None
    chunk_rows: int | None = None

    _HAS_ITS_OWN_USE_FOR: ClassVar[Collection[str]] = ()

    def __post_init__(self) -> None:
        for (first, second), why in _EXCLUSIVE.items():
            if self.has(first) and self.has(second):
                raise UserError(f"{option(first)} and {option(second)} cannot go together: {why}.")
        for first, others in _NOT_BUILT_WITH.items():
            if self.has(first):
                self.refuse(others, f"cannot go with {option(first)}: no estimator here does both")
        self._check_covariance()
        if self.absorb and self.family in ("logit", "probit"):
            raise UserError(
                f"{option('absorb')} cannot go with {option('family', self.family)}, whose estimates many effects "
                "would bias. Put a few effects in the formula as factor(), or fit by least squares."
            )
        if self.ar1 and self.restrict_method == "emd":
            raise UserError(f"{option('restrict_method', 'emd')} cannot go with {option('ar1', True)}. Use rls.")
        if self.resistant and self.cov == "classical":
            raise UserError(
                f"{option('resistant', True)} has no classical errors: its own allow for unequal variance. "
                f"Drop {option('cov')}."
            )
        if self.ar1 and not self.time:
            raise UserError(f"{option('ar1', True)} needs the rows' order. Add {option('time', placeholder='COLUMN')}.")
        needs = {
            "hac_lags": (self.cov == "hac", option("cov", "hac")),
            "floor": (self.fgls == "linear", option("fgls", "linear")),
            "iterate": (self.has("fgls"), option("fgls")),
            "restrict_method": (self.has("restrict"), option("restrict")),
            "skedastic": (self.has("fgls"), option("fgls")),
            "on": (self.is_curve_in_a_column, f"one of {option('model', placeholder=', '.join(KINDS_ON_A_COLUMN))}"),
        }
        self.require({name: need for name, need in needs.items() if name not in self._HAS_ITS_OWN_USE_FOR})
        if self.is_curve_in_a_column and not self.on:
            column = option("on", placeholder="COLUMN")
            raise UserError(f"{option('model', self.model)} needs {column}, the column that it works on.")
        self.refuse_empty(["restrict", "time", "id", "unit", "absorb", "instrument", "weights", "on"])

    def _check_covariance(self) -> None:
        cluster, cov = option("cluster"), option("cov", self.cov)
        if len(self.cluster) > min(2, len(set(self.cluster))):
            raise UserError(f"{cluster} takes one column, or two different ones.")
        if self.cluster and self.cov not in (None, *_CLUSTERED):
            raise UserError(f"{cluster} and {cov} cannot go together: clustered errors are cr1, cr2 or cr3.")
        if self.cov in _CLUSTERED and not (self.cluster or self.unit):
            raise UserError(f"{cov} needs the clusters. Add {option('cluster', placeholder='COLUMN')}.")
        if self.cov in ("cr2", "cr3") and len(self.cluster) > 1:
            raise UserError(f"{cov} takes one {cluster} column. For two, use {option('cov', 'cr1')}.")
        if self.unit and self.serial_cov and not self.time:
            raise UserError(f"In a panel, {cov} sums over periods. Add {option('time', placeholder='COLUMN')}.")

    @property
    def confidence_level(self) -> float:
        return self.level or 0.95

    @property
    def serial_cov(self) -> str | None:
        """`cov`, if it is one for autocorrelated errors."""
        return self.cov if self.cov in ("hac", "ewc") else None

    @property
    def is_curve_in_a_column(self) -> bool:
        """Whether the mean is a curve in the column `on`."""
        return self.model in KINDS_ON_A_COLUMN

    @property
    def shared(self) -> dict[str, Setting]:
        """What another command must repeat to mean the same rows, model and inference."""
        left_out = {
            "formula",
            "chunk_rows",
            *(() if self.is_curve_in_a_column else ["on"]),
            *(() if self.fgls else ["skedastic"]),
        }
        return given(
            {each.name: getattr(self, each.name) for each in fields(ModelOptions) if each.name not in left_out}
        )

    def has(self, name: str) -> bool:
        return bool(given({name: getattr(self, name)}))

    def refuse(self, names: Iterable[str], why: str) -> None:
        """`why` follows the option's name in the message."""
        for name in filter(self.has, names):
            raise UserError(f"{option(name.rstrip('_'))} {why}.")

    def refuse_empty(self, names: Iterable[str]) -> None:
        self.refuse([name for name in names if getattr(self, name) == ""], "is empty")

    def require(self, needs: dict[str, tuple[bool, str]]) -> None:
        """For each option, whether what it needs is there, and the words for that."""
        for name, (is_met, needed) in needs.items():
            if not is_met:
                self.refuse([name], f"would do nothing without {needed}")
