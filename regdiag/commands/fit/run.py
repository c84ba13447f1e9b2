"""`regdiag fit`. The statistics are imported while the file is read."""

from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.options import FitOptions
from regdiag.report import LazyTable, Report


def run(data: Data, options: FitOptions, workspace: Workspace) -> Report:
    return run_with_residuals(data, options, workspace)[0]


def run_with_residuals(data: Data, options: FitOptions, workspace: Workspace) -> tuple[Report, LazyTable]:
    request = Request(data, options)
    workspace.runner.import_meanwhile("regdiag.commands.fit.report")
    sample = workspace.load(data, request.model_text(), request.reading, options.chunk_rows)
    from regdiag.commands.fit.report import fit_report

    return fit_report(request, sample, workspace)
