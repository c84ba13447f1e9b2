"""The options that several commands have beside those of the model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from regdiag.declaring.fields import MANY, OUTPUT, READING, RUNNING, declarations, declare, options_class
from regdiag.declaring.values import Choice, Column, File, Integer, Size, Switch, Text
from regdiag.mentions import Option
from regdiag.options.model import ModelOptions

INTERVALS = Choice(("normal", "empirical", "adaptive"))


@options_class
class ManyOptions(ModelOptions):
    """Those of the commands that take many models at once."""

    other_formulas: tuple[str, ...] = ()
    by: str | None = declare(Column(), "One model for each level of this column.", MANY)

    def __post_init__(self) -> None:
        if not self.formula:
            self.refuse(["by"], "needs the fitted rows. Give DATA and a FORMULA")
        super().__post_init__()

    @property
    def has_windows(self) -> bool:
        return False

    @property
    def names_many(self) -> bool:
        """Whether the report is on a set of models, even if that turns out to hold one."""
        return bool(self.has_cbind or self.other_formulas or self.by or self.has_windows or self.estimator.variants)

    def single(self, formula: str, variant: Option | None = None) -> Self:
        """Those of one model of the set."""
        cleared = {
            name: getattr(type(self), name)
            for name, declared in declarations(type(self)).items()
            if declared.group == MANY
        }
        cleared |= {variant.name: variant.value} if variant else {}
        return replace(self, formula=formula, other_formulas=(), **cleared)


@options_class
class NewRowsOptions(ModelOptions):
    """Those of the commands that can take a saved fit to new rows."""

    formula: str = ""
    """Empty for a saved fit."""
    interval: str | None = declare(
        INTERVALS,
        "Forecast limits by t (the default), by the residuals' quantiles, or by those scaled to each row's spread.",
    )

    _FREE_BESIDE_A_SAVED_FIT: ClassVar[Collection[str]] = ("id", "on", "level", "alpha")
    """As are those for reading and running."""

    def __post_init__(self) -> None:
        if not self.formula:
            settled = [
                name
                for name, declared in declarations(ModelOptions).items()
                if name not in self._FREE_BESIDE_A_SAVED_FIT and declared.group not in (READING, RUNNING)
            ]
            self.refuse(settled, "cannot change a saved fit. Fit again, or give DATA and a FORMULA")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run and where to write, which change no result."""

    memory: int | None = declare(
        Size("SIZE"), "Memory for data, such as 256M; the rest goes to disk. Default: half of all.", RUNNING
    )
    threads: int | None = declare(Integer(1), "Default: all cores. Results do not depend on it.", RUNNING)
    scheduler: str | None = declare(Text("ADDRESS"), "Run on this Dask cluster; 'local' starts one.", RUNNING)
    quiet: bool = declare(Switch(), "Show no warnings or progress.", RUNNING)

    format: str | None = declare(
        Choice(("table", "json", "csv", "markdown", "latex", "html"), "NAME"), "{choices}. Default: table.", OUTPUT
    )
    json: bool = declare(Switch(), "Short for --format json.", OUTPUT)
    output: tuple[str, ...] = declare(
        File(),
        "Write to this file, in the format that its extension names. Repeats; - is standard output.",
        OUTPUT,
        repeats=True,
        short="-o",
    )
    digits: int | None = declare(Integer(1, 17), "Significant digits in tables. Default: 4.", OUTPUT)
    plot: bool = declare(Switch(), "Draw the plots in the terminal.", OUTPUT)
    save_plot: tuple[str, ...] = declare(File(), "Save the plots as .png, .svg or .pdf. Repeats.", OUTPUT, repeats=True)
