"""What each command is asked. An option that the chosen method would ignore is refused here, for every client.

It imports nothing heavy, as the command line's help reads it. None stands for an option that was not given.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

from regdiag.errors import UserError
from regdiag.estimation.nonlinear.choice import KINDS_ON_A_COLUMN
from regdiag.mentions import Setting, given, option
from regdiag.phrasing import listing
from regdiag.selection.settings import CRITERIA, PENALTIES

Options = TypeVar("Options", bound="ModelOptions")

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
            "on": (self.bends, f"one of {option('model', placeholder=', '.join(KINDS_ON_A_COLUMN))}"),
        }
        self.require({name: need for name, need in needs.items() if name not in self._HAS_ITS_OWN_USE_FOR})
        if self.bends and not self.on:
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
        if self.unit and self.cov in ("hac", "ewc") and not self.time:
            raise UserError(f"In a panel, {cov} sums over periods. Add {option('time', placeholder='COLUMN')}.")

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
class ManyOptions(ModelOptions):
    """Those of the commands that take many models at once."""

    other_formulas: tuple[str, ...] = ()
    by: str | None = None

    def __post_init__(self) -> None:
        self.refuse_empty(["by"])
        if not self.formula:
            self.refuse(["by"], "needs the fitted rows. Give DATA and a FORMULA")
        super().__post_init__()

    @property
    def has_windows(self) -> bool:
        return False

    @property
    def names_many(self) -> bool:
        return bool(self.other_formulas or self.by or self.has_windows)

    def single(self, formula: str) -> Self:
        """Those of one model of the set."""
        cleared: dict[str, Any] = {name: None for name in ("by", "window", "step") if hasattr(self, name)}
        return replace(self, formula=formula, other_formulas=(), **cleared)


@dataclass(frozen=True, kw_only=True)
class FitOptions(ManyOptions):
    window: int | None = None
    step: int | None = None
    omit: str | None = None
    estimate: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.omit is not None:
            why = f"cannot go with {option('omit')}, whose algebra is for linear least squares"
            self.refuse(["restrict", "model", "start", "instrument", "family", "ar1", "resistant"], why)
        self.require({"step": (self.has_windows, option("window"))})
        if self.has_windows:
            self.refuse(["unit"], f"cannot go with {option('window')}. For each unit's own windows, use {option('by')}")
            if not self.time:
                raise UserError(
                    f"{option('window')} needs the rows' order. Add {option('time', placeholder='COLUMN')}."
                )
        super().__post_init__()

    @property
    def has_windows(self) -> bool:
        return self.window is not None


@dataclass(frozen=True, kw_only=True)
class NewRowsOptions(ModelOptions):
    """Those of the commands that can take a saved fit to new rows."""

    formula: str = ""
    """Empty for a saved fit."""
    interval: str | None = None

    _FREE_BESIDE_A_SAVED_FIT: ClassVar[Collection[str]] = (
        *("id", "on", "level", "alpha", "sep", "decimal", "na", "encoding", "sheet", "case", "dates"),
        *("seed", "chunk_rows"),
    )

    def __post_init__(self) -> None:
        if self.family and self.interval == "empirical":
            raise UserError(
                f"{option('interval', 'empirical')} cannot go with {option('family')}, which has no such errors."
            )
        if not self.formula:
            settled = [each.name for each in fields(ModelOptions)[1:] if each.name not in self._FREE_BESIDE_A_SAVED_FIT]
            self.refuse(settled, "cannot change a saved fit. Fit again, or give DATA and a FORMULA")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class TestOptions(NewRowsOptions, ManyOptions):
    __test__ = False  # not one for pytest to collect

    test: tuple[str, ...] = ()
    hypothesis: str | None = None
    add: str | None = None
    power: int | None = None
    lags: int | None = None
    break_after: str | None = None
    fail_on: tuple[str, ...] = ()
    cure: bool = False
    holdout: float | None = None
    """A count of rows, or below 1 a share of them."""

    _HAS_ITS_OWN_USE_FOR = ("on", "skedastic")

    def __post_init__(self) -> None:
        if not self.formula:
            self.refuse(["hypothesis", "add", "cure", "holdout"], "needs the fitted rows. Give DATA and a FORMULA")
        if self.holdout is not None and self.holdout > 1 and self.holdout % 1:
            raise UserError(f"{option('holdout')} takes a whole number of rows, or a share below 1.")
        super().__post_init__()

    def check_new_rows(self, *, has_new: bool) -> None:
        """The new rows are data and no option, so what goes with them is checked apart."""
        new = option("new", placeholder="FILE")
        if has_new:
            self.refuse(["holdout"], f"cannot go with {option('new')}: choose one source of new rows")
        elif not self.formula:
            raise UserError(f"Give a FORMULA after the data. To check a saved fit on new rows, add {new}.")
        elif self.holdout is None:
            self.refuse(["interval"], f"would do nothing without {new} or {option('holdout')}")


@dataclass(frozen=True, kw_only=True)
class OutliersOptions(ModelOptions):
    top: int | None = None
    rank_by: str | None = None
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
class PredictOptions(NewRowsOptions):
    at: tuple[str, ...] = ()
    ahead: int | None = None

    _HAS_ITS_OWN_USE_FOR = ("on",)

    def __post_init__(self) -> None:
        self.refuse(["alpha"], f"would do nothing here. For the intervals' coverage use {option('level')}")
        if self.ahead and self.formula and not self.time:
            raise UserError(f"{option('ahead')} needs the rows' order. Add {option('time', placeholder='COLUMN')}.")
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
        self.refuse(["instrument", "ar1", "resistant"], "cannot go with select, which has no criterion for such fits")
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


def options_of(
    kind: type[Options], formulas: str | Sequence[str] | None, given_by_name: Mapping[str, Any], *, has_new: bool
) -> Options:
    """From all that a client was given, which includes how to run and where to write."""
    first, *others = [formulas] if isinstance(formulas, str) else formulas or [""]
    settings = {each.name: value for each in fields(kind) if (value := given_by_name.get(each.name)) is not None}
    settings["formula"] = first
    if others:
        if not issubclass(kind, ManyOptions):
            raise UserError("Only fit and test take several formulas. Give one.")
        settings["other_formulas"] = tuple(others)
    options = kind(**settings)
    if isinstance(options, TestOptions):
        options.check_new_rows(has_new=has_new)
    return options
