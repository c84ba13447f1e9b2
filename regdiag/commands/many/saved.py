"""A backtest of every model in a saved set."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from regdiag.commands.backtest import run as backtest
from regdiag.commands.many.members import attempted, failed
from regdiag.commands.many.new_rows import opened_once
from regdiag.commands.many.summing_up import set_report
from regdiag.commands.predict.model import reading_after
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, InMemory, Workspace, name_of
from regdiag.errors import UserError
from regdiag.mentions import CommandCall, mention
from regdiag.options import TestOptions
from regdiag.prediction.saving import restore
from regdiag.records import replace
from regdiag.report import Report


def backtest_saved_set(
    request: Request[TestOptions], models: Sequence[Mapping[str, Any]], workspace: Workspace, new: Data
) -> Report:
    """`models` are the set's `reports`. One that could not be fitted then trips any gate now."""
    if not any("predictor" in model for model in models):
        call = CommandCall("test", "DATA", "FORMULA", {"by": "COLUMN", "new": "FILE"})
        raise UserError(
            f"{name_of(request.data)} holds groups or windows, which are not saved fits. "
            f"Fit and check groups in one run: {mention(call)}"
        )
    quiet = replace(workspace, wants_figures=False, wants_sections=True, models=len(models))
    reading = request.reading
    if new == "-":  # which is read once, for all the models
        first = next(model for model in models if "predictor" in model)
        reading = reading_after(restore(first, name_of(request.data)).reading, reading)
    rows = opened_once(new, reading, workspace)
    members = [
        failed((model["name"],), "test", str(model["error"]))
        if "error" in model
        else attempted(
            (model["name"],), "test", partial(backtest.run, InMemory(model, "The model"), request.options, quiet, rows)
        )
        for model in models
    ]
    return set_report(request, members, [], workspace)
