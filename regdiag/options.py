"""What each command is asked. An option that the chosen method would ignore is refused here, for every client.

It imports nothing heavy, as the command line's help reads it. None stands for an option that was not given.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import ClassVar

from regdiag.errors import UserError
from regdiag.estimation.nonlinear.choice import KINDS_ON_A_COLUMN
from regdiag.mentions import Setting, given, option
from regdiag.phrasing import listing
from regdiag.selection.settings import CRITERIA, PENALTIES

_EXCLUSIVE = {
    ("weights", "fgls"): f"{option('fgls')} estimates the weights itself",
    ("cluster", "cov"): f"{option('cluster')} is a covariance of its own",
    ("model", "start"): f"{option('model')} finds its own starting values",
    ("restrict", "model"): f"write the restriction into a {option('start')} model instead",
    ("restrict", "start"): "write the restriction into the formula instead",
}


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
        needs = {
            "hac_lags": (self.cov == "hac", option("cov", "hac")),
            "floor": (self.fgls == "linear", option("fgls", "linear")),
            "iterate": (self.has("fgls"), option("fgls")),
            "restrict_method": (self.has("restrict"), option("restrict")),
            "skedastic": (self.has("fgls"), option("fgls")),
            "on": (self.bends, f"one of {option('model', placeholder=', '.join(KINDS_ON_A_COLUMN))}"),
        }
        self.require({name: need for name, need in needs.items() if name not in self._HAS_ITS_OWN_USE_FOR})
        if self.bends and not self.on:
            column = option("on", placeholder="COLUMN")
            raise UserError(f"{option('model', self.model)} needs {column}, the column that it works on.")
        if len(self.cluster) > min(2, len(set(self.cluster))):
            raise UserError(f"{option('cluster')} takes one column, or two different ones.")
        self.refuse_empty(["restrict", "time", "id", "weights", "on"])

    @property
    def bends(self) -> bool:
        """Whether the mean is a curve in the column `on`."""
        return self.model in KINDS_ON_A_COLUMN

    @property
    def shared(self) -> dict[str, Setting]:
        """What another command must repeat to mean the same rows, model and inference."""
        left_out = {"formula", "chunk_rows", *(() if self.bends else ["on"]), *(() if self.fgls else ["skedastic"])}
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


@dataclass(frozen=True, kw_only=True)
class FitOptions(ModelOptions):
    omit: str | None = None

    def __post_init__(self) -> None:
        if self.omit is not None:
            why = f"cannot go with {option('omit')}, whose algebra is for linear least squares"
            self.refuse(["restrict", "model", "start"], why)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class TestOptions(ModelOptions):
    __test__ = False  # not one for pytest to collect

    test: tuple[str, ...] = ()
    hypothesis: str | None = None
    add: str | None = None
    power: int | None = None
    lags: int | None = None
    break_after: str | None = None
    fail_on: tuple[str, ...] = ()

    _HAS_ITS_OWN_USE_FOR = ("on", "skedastic")


@dataclass(frozen=True, kw_only=True)
class OutliersOptions(ModelOptions):
    top: int | None = None
    cook: float | None = None
    without: tuple[str, ...] = ()
    sensitivity: str | None = None
    rows: str | None = None
    fail_on: str | None = None

    def __post_init__(self) -> None:
        if self.restrict_method == "emd":
            raise UserError(
                f"{option('restrict_method', 'emd')} cannot go with outliers, whose measures are for least squares. "
                "Use rls."
            )
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PredictOptions(ModelOptions):
    formula: str = ""
    """Empty for a saved fit."""
    at: tuple[str, ...] = ()
    interval: str | None = None

    _HAS_ITS_OWN_USE_FOR = ("on",)
    _FREE_BESIDE_A_SAVED_FIT: ClassVar[Collection[str]] = (
        *("id", "on", "level", "sep", "decimal", "na", "encoding", "sheet", "case", "dates", "seed", "chunk_rows"),
    )

    def __post_init__(self) -> None:
        self.refuse(["alpha"], f"would do nothing here. For the intervals' coverage use {option('level')}")
        if not self.formula:
            settled = [each.name for each in fields(ModelOptions)[1:] if each.name not in self._FREE_BESIDE_A_SAVED_FIT]
            self.refuse(settled, "cannot change a saved fit. Fit again, or give DATA and a FORMULA")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class SelectOptions(ModelOptions):
    method: str = "subsets"
    criterion: str | None = None
    keep: str | None = None
    folds: int | None = None
    fold_column: str | None = None
    focus: str | None = None
    candidate: tuple[str, ...] = ()
    lambda_: float | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        self._refuse_idle_options()
        method, criterion = option("method", self.method), option("criterion", self.chosen_criterion)
        if self.chosen_criterion not in self._criteria:
            raise UserError(f"{criterion} cannot go with {method}. Choose from: {', '.join(self._criteria)}.")
        if self.method == "compare" and not self.candidate:
            raise UserError(f"{method} needs at least one {option('candidate', placeholder='FORMULA')}.")
        if self.chosen_criterion == "fic" and self.focus is None:
            raise UserError(
                f"{criterion} needs {option('focus', placeholder='COEFFICIENT')}, the one to estimate best."
            )
        if self.chosen_criterion == "cv" and len(self.cluster) > 1 and self.fold_column is None:
            raise UserError(
                f"No folds can keep two kinds of {option('cluster')} whole. "
                f"Name the folds with {option('fold_column')}."
            )
        super().__post_init__()

    @property
    def chosen_criterion(self) -> str:
        return self.criterion or ("cv" if self.method in PENALTIES else "bic")

    @property
    def _criteria(self) -> Collection[str]:
        if self.method == "average":
            return "bic", "aic", "cp", "loo"
        unfit = ("loo", "fic") if self.method in PENALTIES else ("fic",) if self.method == "compare" else ()
        return [name for name in CRITERIA if name not in unfit]

    def _refuse_idle_options(self) -> None:
        method, criterion = option("method", self.method), self.chosen_criterion
        estimators = ("model", "start", "restrict", "fgls", "restrict_method", "skedastic", "floor", "iterate", "on")
        self.refuse(estimators, "cannot go with select, which compares linear least-squares fits")
        self.refuse_empty(["fold_column"])
        if self.method == "gts":
            self.refuse(["criterion"], f"would do nothing with {method}, which goes by p-values and {option('alpha')}")
        if self.method == "compare":
            self.refuse(["keep"], f"would do nothing with {method}, which fits each formula as it stands")
        penalties = option("method", placeholder=listing(PENALTIES, conjunction="or"))
        self.require(
            {
                "alpha": (self.method == "gts", option("method", "gts")),
                "candidate": (self.method == "compare", option("method", "compare")),
                "lambda_": (self.method in PENALTIES, penalties),
                "focus": (criterion == "fic", option("criterion", "fic")),
                "folds": (criterion == "cv", option("criterion", "cv")),
                "fold_column": (criterion == "cv", option("criterion", "cv")),
            }
        )
        if self.fold_column is not None:
            self.refuse(["folds"], f"cannot go with {option('fold_column')}, which settles the folds")
        if self.lambda_ is not None:
            self.refuse(["top"], f"would do nothing with {option('lambda')}, which gives one model")
        if self.method in (*PENALTIES, "average"):
            shapes_folds = criterion == "cv" and self.fold_column is None
            idle = ["cov", "hac_lags", "level", *(() if shapes_folds else ["cluster"])]
            self.refuse(idle, f"would do nothing with {method}, which gives no tests or intervals")
