"""The way in for both clients: a command's name, data and options to its report."""

from dataclasses import replace
from importlib import import_module

from regdiag.commands.many.formulas import asks_for_many
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.options import ModelOptions
from regdiag.report import Report


def run(command: str, data: Data, options: ModelOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """`new` are the rows to predict, or to check the forecasts on."""
    if asks_for_many(command, options):
        from regdiag.commands.many.run import run_many

        return run_many(data, options, workspace, new)
    workflow = import_module(f"regdiag.commands.{command}.run")  # only this one, for a quick start
    if command == "fit":
        report, rows = workflow.run_with_residuals(data, options, workspace)
        return replace(report, by_row=rows)  # type: ignore[no-any-return]
    return workflow.run(data, options, workspace, *([] if new is None else [new]))  # type: ignore[no-any-return]
