"""The options of `fit`."""

from regdiag.declaring.fields import MANY, OUTPUT, declare, options_class
from regdiag.declaring.values import Integer, Switch, Terms, Text
from regdiag.errors import UserError
from regdiag.mentions import CommandCall, mention, option
from regdiag.options.shared import ManyOptions
from regdiag.traits import Trait


@options_class
class FitOptions(ManyOptions):
    omit: str | None = declare(
        Terms(), "Show the bias and the change in precision from leaving out these terms of the formula."
    )
    estimate: tuple[str, ...] = declare(
        Text("NAME=EXPRESSION"),
        "A function of the coefficients, with its delta-method error, as in 'ratio = a / b'. Repeats.",
        repeats=True,
    )
    anova: bool = declare(Switch(), "Test each whole term, such as a category with all its levels.")
    keep_history: bool = declare(Switch(), "Let a panel's saved fit hold each unit's last values, which its lags need.")
    window: int | None = declare(Integer(2), "One model for each run of this many rows, under --time.", MANY)
    step: int | None = declare(Integer(1), "The rows from one window to the next. Default: 1.", MANY)
    expanding: bool = declare(Switch(), "Start every window at the first row. --window is then their least size.", MANY)
    stars: bool = declare(Switch(), "Star the estimates in tables: * p < 0.1, ** p < 0.05, *** p < 0.01.", OUTPUT)

    COMMONEST = ("cov", "cluster", "absorb", "family", "where", "time", "unit", "weights", "output")

    def __post_init__(self) -> None:
        self.require(dict.fromkeys(["step", "expanding"], (self.has_windows, option("window"))))
        if self.has_windows:
            self.refuse(["unit"], f"cannot go with {option('window')}. For each unit's own windows, use {option('by')}")
            if not self.time:
                raise UserError(
                    f"{option('window')} needs the rows' order. Add {option('time', placeholder='COLUMN')}."
                )
        super().__post_init__()
        if self.estimator.has(Trait.NONLINEAR) or self.estimator.has(Trait.RESTRICTED):
            tested = f"Name the coefficients to {mention(CommandCall('test'))}, in {option('hypothesis')}"
            self.refuse(["anova"], f"needs the free terms of a linear formula. {tested}")

    @property
    def adds_records(self) -> bool:
        """Whether a table of the results holds more than the coefficients."""
        return bool(self.estimate or self.omit or self.anova)

    @property
    def has_windows(self) -> bool:
        return self.window is not None
