"""The options of `outliers`."""

from regdiag.declaring.fields import declare, options_class
from regdiag.declaring.values import Choice, File, Integer, Label, Real, Terms
from regdiag.options.model import ModelOptions


@options_class
class OutliersOptions(ModelOptions):
    top: int | None = declare(Integer(0, 100_000), "How many rows to list. Default: 10.")
    rank_by: str | None = declare(
        Choice(("cook", "residual", "leverage")), "What the listed rows are largest in. Default: cook."
    )
    cook: float | None = declare(Real(above=0), "The Cook's distance above which a row is influential. Default: 1.")
    without: tuple[str, ...] = declare(
        Label("ROW,..."),
        "Refit without these rows, by label or number. Default: the influential and masked rows, or the worst one.",
        repeats=True,
    )
    sensitivity: str | None = declare(
        Terms("COEFFICIENT"),
        "Look for a small set of rows whose removal overturns this coefficient's sign or significance.",
    )
    rows: str | None = declare(File(), "Write every row's measures to .csv or .parquet.")
    fail_on: str | None = declare(Choice(("flagged",)), "Exit with 1 if any row is flagged.")

    COMMAND = "outliers"
    COMMONEST = ("id", "top", "without", "sensitivity", "rows", "output")
