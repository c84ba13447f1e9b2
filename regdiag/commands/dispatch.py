"""The way in for both clients: a command's name, data and options to its report."""

from dataclasses import replace
from importlib import import_module

from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.options import ManyOptions, ModelOptions, TestOptions
from regdiag.report import Report
from regdiag.sources.opening import is_database


def run(command: str, data: Data, options: ModelOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """`new` are the rows to predict, or to check the forecasts on."""
    if options.query is not None:
        databases = [table for table in (data, new) if isinstance(table, str) and is_database(table)]
        workspace = replace(workspace, databases=databases)
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    if isinstance(options, TestOptions) and not options.formula and new is not None:
        return _test_saved(data, options, workspace, new)
    if isinstance(options, ManyOptions) and options.names_many:
        from regdiag.commands.many.run import run_many

        return run_many(data, options, workspace, new)
    if options.has_cbind:
        raise UserError(f"cbind() makes several models, which only fit and test take. Give {command} one response.")
    module = import_module(f"regdiag.commands.{command}.run")  # only this one, for a quick start
    if command == "fit":
        report, rows = module.run_with_residuals(data, options, workspace)
        return replace(report, by_row=rows)  # type: ignore[no-any-return]
    return module.run(data, options, workspace, *([] if new is None else [new]))  # type: ignore[no-any-return]


def _test_saved(data: Data, options: TestOptions, workspace: Workspace, new: Data) -> Report:
    """Only the file tells whether it holds one fit or a set."""
    from regdiag.commands.backtest import run as backtest
    from regdiag.commands.predict.model import saved_fit
    from regdiag.commands.shared.request import Request
    from regdiag.prediction.saving import models_in

    saved = saved_fit(data, workspace)
    if models := models_in(saved.value):
        from regdiag.commands.many.saved import backtest_saved_set

        return backtest_saved_set(Request(data, options), models, workspace, new)
    return backtest.run(saved, options, workspace, new)
