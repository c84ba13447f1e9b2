"""What every command does round its own work: settle the output, start a runner, deliver the report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from regdiag.cli.delivery import deliver
from regdiag.cli.destination import choose_destination
from regdiag.cli.options import MODEL_GROUPS
from regdiag.cli.spelling import Flags, command_line
from regdiag.engine.resources import default_memory, default_threads
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.render.files import refuse_overwriting
from regdiag.render.progress import terminal_progress

if TYPE_CHECKING:
    from regdiag.report import Report
    from regdiag.workflows.request import Request, Workspace

_TIGHT_MEMORY = 1 << 30


class GateTripped(Exception):
    """A --fail-on condition holds. The report has been delivered."""


class Run:
    """The statistics are imported only once they are needed, so that help and completion are instant."""

    def __init__(
        self, typed: Mapping[str, Any], *, parquet_allowed: bool = False, attachments: Sequence[str] = ()
    ) -> None:
        if typed["json"] and typed["format"] not in (None, "json"):
            raise UserError(f"--json and --format {typed['format']} cannot go together.")
        self._typed = typed
        self._context = click.get_current_context()
        self.destination = choose_destination(
            format="json" if typed["json"] else typed["format"],
            paths=typed["output"],
            digits=typed["digits"],
            plot=typed["plot"],
            plot_paths=typed["save_plot"],
            quiet=typed["quiet"],
            parquet_allowed=parquet_allowed,
            attachments=attachments,
        )
        self._outputs = [*self.destination.paths, *attachments]
        if "-" in (typed["data"], typed.get("new")):
            refuse_overwriting(self._outputs, ["-"])

    def request(self, also_uses: Collection[str] = ()) -> "Request":
        from regdiag.cli.requests import make_request

        parameters = self._context.command.params
        repeated = [str(each.name) for each in parameters if getattr(each, "group", "") in MODEL_GROUPS]
        return make_request(self._typed, repeated, figures=self.destination.wants_figures, also_uses=also_uses)

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        from regdiag.workflows.request import Workspace

        with ExitStack() as cleanup:
            spools = cleanup.enter_context(
                ExitStack()
            )  # entered first, so that they outlast the workers that read them
            yield Workspace(self._start_runner(cleanup), spools, lambda paths: refuse_overwriting(self._outputs, paths))

    def deliver(self, report: "Report") -> None:
        invocation = command_line(["regdiag", *self._context.meta["arguments"]])
        deliver(replace(report, invocation=invocation).spelt(Flags()), self.destination)
        if report.gate:
            raise GateTripped(report.gate)

    def _start_runner(self, cleanup: ExitStack) -> Runner:
        typed = self._typed
        progress = cleanup.enter_context(terminal_progress(typed["quiet"]))
        threads, memory = typed["threads"] or default_threads(), typed["memory"] or default_memory()
        if typed["scheduler"] is not None:
            from regdiag.engine.cluster import connect

            return cleanup.enter_context(connect(typed["scheduler"], threads, memory, progress))
        import pyarrow as pa

        from regdiag.engine.threads import Threads

        if memory <= _TIGHT_MEMORY:
            # Arrow's own allocator is a little quicker, but holds on to about 100 MB that it has freed.
            pa.set_memory_pool(pa.system_memory_pool())
        return cleanup.enter_context(Threads(threads, memory, progress))
