"""The way in for both clients: a command's name, data and options to its report."""

from dataclasses import replace
from importlib import import_module

from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.errors import UserError
from regdiag.options import ManyOptions, ModelOptions
from regdiag.report import Report


def run(command: str, data: Data, options: ModelOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """`new` are the rows to predict, or to check the forecasts on."""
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
