"""The options that every command has."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from regdiag.declaring.fields import (
    ESTIMATOR,
    INFERENCE,
    NONLINEAR,
    READING,
    ROWS,
    RUNNING,
    Declaration,
    declarations,
    declare,
    options_class,
)
from regdiag.declaring.values import SHARE, Choice, Column, Integer, Label, Terms, Text
from regdiag.errors import UserError
from regdiag.estimation.covariance_kinds import BY_OPTION, check_covariance
from regdiag.estimation.estimator import Estimator
from regdiag.estimators import REGISTRY, choices, choose
from regdiag.mentions import Setting, given, option

if TYPE_CHECKING:
    from regdiag.design.spec import ModelText

Class = TypeVar("Class", bound=type)


def comma_list(texts: Iterable[str]) -> list[str]:
    """The items of an option that takes a comma list and may be repeated."""
    return list(dict.fromkeys(item.strip() for text in texts for item in text.split(",") if item.strip()))


def _with_those_of_the_estimators(options: Class) -> Class:
    """Each becomes a field, after `family`. Only its estimator should read it, so the type checker is not told."""
    own = {name: declaration for kind in REGISTRY for name, declaration in kind.declares.items()}
    hints, place = list(options.__annotations__.items()), list(options.__annotations__).index("family") + 1
    options.__annotations__ = dict([*hints[:place], *((name, Any) for name in own), *hints[place:]])
    for name, declaration in own.items():
        setattr(options, name, declare(**declaration._asdict()))
    return options


@options_class
@_with_those_of_the_estimators
class ModelOptions:
    """Those that every command has."""

    formula: str
    where: str | None = declare(
        Terms("CONDITION", joint="&"), "Use only these rows, as in 'age >= 30 & region == \"south\"'.", ROWS
    )
    time: str | None = declare(
        Column(), "The time of a series or panel. It orders and labels the rows, and allows lags.", ROWS
    )
    id: str | None = declare(Column(), "Label the rows by this column.", ROWS)
    unit: str | None = declare(Column(), "The firm, person or country of a panel. Errors are clustered by it.", ROWS)

    absorb: str | None = declare(
        Terms(),
        "Fixed effects of any number of levels, as in 'firm + year'. 'firm[year]' adds a slope for each firm.",
        ESTIMATOR,
    )
    family: str | None = declare(
        Choice(choices("family"), "NAME"),
        "logit or probit for yes or no, or a share; poisson or negbin for counts; tobit if it is censored.",
        ESTIMATOR,
    )
    weights: str | None = declare(
        Column(), "Weight the rows. A weight is a precision; for a survey's, add --strata or a robust --cov.", ESTIMATOR
    )
    skedastic: str | None = declare(
        Terms(),
        "What the variance may depend on, for --fgls and the variance tests. Default: the regressors.",
        ESTIMATOR,
    )

    on: str | None = declare(
        Column(), "The column that --model works on, goldfeld-quandt sorts by, or predict plots along.", NONLINEAR
    )

    cov: str | None = declare(
        Choice(tuple(BY_OPTION), "NAME"),
        "classical; hc0 to hc3, robust to unequal variance; hac or, for short series, ewc, robust to autocorrelation "
        "too; cr1 or, for few clusters, cr2, cr3 or wild; placebo for a policy that few units have. Default: cr1 with "
        "clusters, a robust kind where the estimator needs one, and else classical.",
        INFERENCE,
    )
    hac_lags: int | None = declare(Integer(0), "Lags for --cov hac. Default: 4(n/100)^(2/9).", INFERENCE)
    cluster: tuple[str, ...] = declare(
        Column(), "Cluster the errors by this column, or by pairs as a:b. Twice for two ways.", INFERENCE, repeats=True
    )
    strata: str | None = declare(
        Column(), "The strata of a survey, within which rows or clusters were drawn.", INFERENCE
    )
    level: float | None = declare(SHARE, "The coverage of intervals. Default: 0.95.", INFERENCE)
    alpha: float | None = declare(SHARE, "The significance level. Default: 0.05.", INFERENCE)

    sep: str | None = declare(
        Text("CHAR"), "The separator, such as ';' or tab. Default: the one the header uses.", READING
    )
    decimal: str | None = declare(Choice((".", ",")), "The decimal mark, where the numbers do not settle it.", READING)
    na: tuple[str, ...] = declare(
        Label("TOKEN"),
        "Read this as missing too. Repeats. An empty TOKEN keeps NA and 999 as values.",
        READING,
        repeats=True,
    )
    encoding: str | None = declare(Text("NAME"), "The text encoding, such as cp1252. Default: UTF-8.", READING)
    sheet: str | None = declare(Label("NAME"), "The sheet of a workbook, by name or number.", READING)
    query: str | None = declare(Text("SQL"), "The SELECT that gives the rows of a SQLite or DuckDB file.", READING)
    case: str | None = declare(
        Choice(("fold", "keep")), "Merge, or keep apart, labels that differ only in case.", READING
    )
    dates: str | None = declare(
        Choice(("dmy", "mdy")), "Day first or month first, where the dates do not settle it.", READING
    )

    seed: int | None = declare(Integer(0), "For folds, bootstraps and samples. Default: 0.", RUNNING)
    chunk_rows: int | None = declare(Integer(1), "The rows in a block of work.", RUNNING)

    COMMAND: ClassVar[str] = ""
    """Its name, if an estimator may refuse it."""
    COMMONEST: ClassVar[Sequence[str]] = ()
    """The options that open the command's help."""
    NEW_ROWS: ClassVar[Declaration | None] = None
    """Of `new`, which is data and so no field."""
    _HAS_ITS_OWN_USE_FOR: ClassVar[Collection[str]] = ()

    def __init__(self, **settings: Any) -> None:
        """An option that is not given keeps the class's value."""
        if unknown := settings.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)}")
        vars(self).update(settings)
        self.__post_init__()

    @classmethod
    def why_refused(cls, name: str) -> str | None:
        """If the command never takes this option, the words that follow its name. Help then leaves it out."""
        for kind in REGISTRY:
            if cls.COMMAND in kind.refusals and any(
                choice.name == name and not choice.value for choice in kind.chosen_by
            ):
                return f"cannot go with {cls.COMMAND}, {kind.refusals[cls.COMMAND]}"
        return None

    def __post_init__(self) -> None:
        check_covariance(self.estimator.options, self.estimator.traits, self.estimator.mention)
        self.estimator.require_command(self.COMMAND)
        needs = {
            "hac_lags": (self.cov == "hac", option("cov", "hac")),
            "skedastic": (self.estimator.reads("skedastic"), option("fgls")),
            "on": (self.estimator.reads("on"), f"a {option('model')} that works on a column"),
        }
        self.require({name: need for name, need in needs.items() if name not in self._HAS_ITS_OWN_USE_FOR})

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values == other._values

    def __hash__(self) -> int:
        return hash(self._values)

    @cached_property
    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, member.name) for member in fields(self))

    @cached_property
    def estimator(self) -> Estimator:
        return choose(given({name: getattr(self, name) for name in declarations(type(self))}))

    @property
    def has_cbind(self) -> bool:
        return bool(re.match(r"\s*cbind\s*\(", self.formula))

    def model_text(self, **more: Any) -> "ModelText":
        """`more` are the columns and terms that only one command takes."""
        from regdiag.design.spec import ModelText  # which loads numpy, as the help need not

        names = ("where", "time", "id", "unit", "absorb", "weights", "on", "skedastic")
        shared = {name: getattr(self, name) for name in names}
        return ModelText(
            self.formula,
            traits=self.estimator.traits,
            clusters=self.cluster,
            strata=self.strata,
            day_order=self.dates,
            folds_case=self.case == "fold",
            **shared | self.estimator.model_text() | more,
        )

    @property
    def confidence_level(self) -> float:
        return self.estimator.level

    @property
    def significance_level(self) -> float:
        return self.alpha or 0.05

    @property
    def serial_cov(self) -> str | None:
        """`cov`, if it is one for autocorrelated errors."""
        return self.cov if self.cov and BY_OPTION[self.cov].over == "time" else None

    @property
    def shared(self) -> dict[str, Setting]:
        """What another command must repeat to mean the same rows, model and inference."""
        left_out = {"chunk_rows", *(name for name in ("on", "skedastic") if not self.estimator.reads(name))}
        return given({name: getattr(self, name) for name in declarations(ModelOptions) if name not in left_out})

    def has(self, name: str) -> bool:
        return bool(given({name: getattr(self, name)}))

    def refuse(self, names: Iterable[str], why: str) -> None:
        """`why` follows the option's name in the message."""
        for name in filter(self.has, names):
            raise UserError(f"{option(name.rstrip('_'))} {why}.")

    def require(self, needs: dict[str, tuple[bool, str]]) -> None:
        """For each option, whether what it needs is there, and the words for that."""
        for name, (is_met, needed) in needs.items():
            if not is_met:
                self.refuse([name], f"would do nothing without {needed}")
