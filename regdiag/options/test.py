"""The options of `test`."""

from regdiag.declaring.fields import BACKTEST, Declaration, declare, options_class
from regdiag.declaring.values import File, Integer, Label, Real, Switch, Terms, Text
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.options.model import comma_list
from regdiag.options.shared import INTERVALS, ManyOptions, NewRowsOptions

GRS = "grs"
"""The test of a whole set of responses."""


@options_class
class TestOptions(NewRowsOptions, ManyOptions):
    __test__ = False  # not one for pytest to collect

    test: tuple[str, ...] = declare(Text("NAME,..."), "Run these tests, or all.", repeats=True)
    focus: tuple[str, ...] = declare(
        Terms("TERM"),
        "The term whose effect you want to know. Faults are judged by what they do to it. Repeats.",
        repeats=True,
    )
    hypothesis: str | None = declare(
        Terms("EQUATIONS", joint=","), "Test linear equations in the coefficients, as in 'a = 0, b = c'."
    )
    add: str | None = declare(Terms(), "Test whether these terms belong in the model.")
    power: int | None = declare(Integer(2, 10, "M"), "The highest power of the fitted values in RESET. Default: 3.")
    lags: int | None = declare(Integer(1, 2000), "Lags of the serial tests. Default: 4(n/100)^(2/9).")
    break_after: str | None = declare(
        Label("ROW"), "The last row before Chow's break: a label, a time or a row number."
    )
    fail_on: tuple[str, ...] = declare(
        Text("WHAT,..."),
        "Exit with 1 on violated, on caution or worse, on a named test or assumption, or on a bound such as 'auc<0.7'.",
        repeats=True,
    )
    cure: bool = declare(
        Switch(), "Apply the advised cures, and report the last model. In a backtest, seek the one that predicts best."
    )
    holdout: float | None = declare(
        Real("N", above=0), "Fit without this many rows, or this share, and forecast them.", BACKTEST
    )
    dynamic: bool = declare(Switch(), "Forecast every new row from the end of the fit, not one step ahead.", BACKTEST)
    interval: str | None = declare(INTERVALS, "The forecast limits to check, as in regdiag predict.", BACKTEST)

    COMMONEST = ("focus", "cure", "time", "unit", "cluster", "cov", "absorb", "family", "where", "fail_on", "output")
    NEW_ROWS = Declaration(
        File(), "Check the model's forecasts of these rows. DATA may then be a saved fit, with no FORMULA.", BACKTEST
    )
    _HAS_ITS_OWN_USE_FOR = ("on", "skedastic")
    _FREE_BESIDE_A_SAVED_FIT = (*NewRowsOptions._FREE_BESIDE_A_SAVED_FIT, "cluster")

    def __post_init__(self) -> None:
        if not self.formula:
            self.refuse(["hypothesis", "add", "cure", "holdout"], "needs the fitted rows. Give DATA and a FORMULA")
        if self.holdout is not None and self.holdout > 1 and self.holdout % 1:
            raise UserError(f"{option('holdout')} takes a whole number of rows, or a share below 1.")
        if self.dynamic and self.formula and not self.time:
            raise UserError(
                f"{option('dynamic', True)} needs the rows' order. Add {option('time', placeholder='COLUMN')}."
            )
        super().__post_init__()

    @property
    def names_grs(self) -> bool:
        return GRS in map(str.lower, comma_list([*self.test, *self.fail_on]))

    @property
    def names_many(self) -> bool:
        return super().names_many or self.names_grs

    def check_new_rows(self, *, has_new: bool) -> None:
        """The new rows are data and no option, so what goes with them is checked apart."""
        new = option("new", placeholder="FILE")
        if has_new:
            self.refuse(["holdout"], f"cannot go with {option('new')}: choose one source of new rows")
        elif not self.formula:
            raise UserError(f"Give a FORMULA after the data. To check a saved fit on new rows, add {new}.")
        elif self.holdout is None:
            self.refuse(["interval", "dynamic"], f"would do nothing without {new} or {option('holdout')}")
