"""The options of `fit`, `test`, `outliers` and `predict`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.options.model import ModelOptions

Options = TypeVar("Options", bound=ModelOptions)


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
    keep_history: bool = False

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
    focus: tuple[str, ...] = ()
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
    _FREE_BESIDE_A_SAVED_FIT = (*NewRowsOptions._FREE_BESIDE_A_SAVED_FIT, "cluster")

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
