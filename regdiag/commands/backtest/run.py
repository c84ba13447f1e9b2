"""`regdiag test` on rows that the fit has not seen."""

from regdiag.commands.backtest.checking import Checked
from regdiag.commands.backtest.report import backtest_report
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.options import TestOptions, comma_list
from regdiag.prediction.backtest.statistics import FORECAST_TESTS
from regdiag.report import Report

_FOR_FITTED_ROWS = ("test", "focus", "hypothesis", "add", "power", "lags", "break_after")


def run(data: Data, options: TestOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """On `new`, or else on the rows that the options hold out. Without a formula, `data` is a saved fit."""
    request = Request(data, options)
    options.refuse(_FOR_FITTED_ROWS, "is for the fitted rows, and a backtest checks only forecasts")
    uses = {
        "on": options.estimator.reads("on"),
        "skedastic": options.estimator.reads("skedastic"),
        "id": options.formula,
        "seed": options.formula,
    }
    options.refuse([name for name in uses if not uses[name]], "would do nothing in this backtest")
    gate = Gate([word.lower() for word in comma_list(options.fail_on)], ("forecasts", "population"), FORECAST_TESTS)
    if options.cure:
        from regdiag.commands.backtest.cure.run import cured_backtest

        return cured_backtest(request, gate, workspace, new)
    return backtest_report(Checked.of(request, workspace, new), request, gate, workspace)
