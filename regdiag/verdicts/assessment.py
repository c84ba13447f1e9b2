"""What the check of one assumption returns: a status, typed evidence, and the cures worth trying."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, TypeVar

from regdiag.options import ModelOptions
from regdiag.report import Status

Options = TypeVar("Options", bound=ModelOptions)

SUGGESTIVE = 0.05
"""The level of a test that only chooses a cure, once something is known to be wrong."""
SLIGHT_SHARE = 0.01
"""A pattern that explains less of the residuals than this matters only if it moves a result."""


class Evidence:
    """What was seen. Each assumption's module has its own kinds, and `sentences` has the words for them."""


@dataclass(frozen=True)
class NothingFound(Evidence):
    pass


@dataclass(frozen=True)
class NotChecked(Evidence):
    reason: str
    """A clause."""


@dataclass(frozen=True)
class Remedy:
    """A change to a model's specification."""

    formula: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def apply(self, options: Options) -> Options:
        return replace(options, formula=self.formula or options.formula, **self.options)


def with_covariance(cov: str | None, **more: Any) -> Remedy:
    return Remedy(options={"cov": cov, "hac_lags": None, **more})


class Stage(IntEnum):
    """The order of cures. A fault of an earlier stage sets off the checks of the later ones."""

    GROUPS = 0
    SEPARATE_ROWS = 1
    MEAN = 2
    DIFFERENCES = 3
    SPREAD = 4
    ROWS = 5
    DEPENDENCE = 6
    VARIANCE = 7


@dataclass(frozen=True)
class Cure:
    assumption: str
    evidence: Evidence
    remedy: Remedy
    stage: Stage
    label: str
    """What is changed, to follow 'With'."""
    gain: float = 0.0
    """The fall in BIC, which ranks the cures of one stage."""
    must_clear: str = ""
    """An assumption that has to hold afterwards. Without one, the cure's own test is its proof."""
    redefines: Collection[str] = ()
    """Coefficients that mean something else afterwards."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """Coefficients that keep their meaning under another name."""
    is_precaution: bool = False
    """It completes another cure, and its own fault would not fail a model."""

    @property
    def adds_weights(self) -> bool:
        return "fgls" in self.remedy.options


@dataclass(frozen=True)
class Assessment:
    assumption: str
    status: Status
    evidence: Evidence
    cures: Sequence[Cure] = ()
    is_allowed_for: bool = False
    """The fault is real, but the estimator or its covariance copes with it. Any other caution is a slight fault."""


def nothing_found(assumption: str) -> Assessment:
    return Assessment(assumption, "ok", NothingFound())


def not_checked(assumption: str, reason: str) -> Assessment:
    return Assessment(assumption, "not_checked", NotChecked(reason))
