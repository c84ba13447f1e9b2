"""A backtest of every model in a saved set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from regdiag.commands.backtest import run as backtest
from regdiag.commands.many.members import attempted, failed
from regdiag.commands.many.new_rows import opened_once
from regdiag.commands.many.summing_up import set_report
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, InMemory, Workspace, name_of
from regdiag.errors import UserError
from regdiag.mentions import CommandCall, mention
from regdiag.options import TestOptions
from regdiag.report import Report


def backtest_saved_set(
    request: Request[TestOptions], models: Sequence[Mapping[str, Any]], workspace: Workspace, new: Data
) -> Report:
    """`models` are the set's `reports`. One that could not be fitted then trips any gate now."""
    if not any("predictor" in each for each in models):
        call = CommandCall("test", "DATA", "FORMULA", {"by": "COLUMN", "new": "FILE"})
        raise UserError(
            f"{name_of(request.data)} holds groups or windows, which are not saved fits. "
            f"Fit and check groups in one run: {mention(call)}"
        )
    quiet = replace(workspace, wants_figures=False, wants_sections=True, models=len(models))
    rows = opened_once(new, request.reading, workspace)
    members = [
        failed((each["name"],), "test", str(each["error"]))
        if "error" in each
        else attempted(
            (each["name"],), "test", partial(backtest.run, InMemory(each, "The model"), request.options, quiet, rows)
        )
        for each in models
    ]
    return set_report(request, members, [], workspace)
