"""What every command does round its own work: settle the output, start a runner, deliver the report."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from regdiag.cli.spelling import Flags, command_line
from regdiag.engine.resources import default_memory
from regdiag.engine.starting import start_runner
from regdiag.options import ModelOptions
from regdiag.render.delivery import DATA_FORMATS, deliver
from regdiag.render.destination import destination_of
from regdiag.render.files import refuse_overwriting
from regdiag.render.progress import terminal_progress

if TYPE_CHECKING:
    from regdiag.report import Report
    from regdiag.workflows.workspace import Workspace

Options = TypeVar("Options", bound=ModelOptions)

_TIGHT_MEMORY = 1 << 30


class GateTripped(Exception):
    """A --fail-on condition holds. The report has been delivered."""


class Run:
    """The statistics are imported only once they are needed, so that help and completion are instant."""

    def __init__(self, typed: Mapping[str, Any]) -> None:
        self._typed = typed
        self._context = click.get_current_context()
        self.destination = destination_of(str(self._context.command.name), typed)
        if "-" in (typed["data"], typed.get("new")):
            refuse_overwriting(self.destination.paths, ["-"])

    def options(self, kind: type[Options]) -> Options:
        """Those of the typed options that the command's statistics take."""
        return kind(**{each.name: value for each in fields(kind) if (value := self._typed[each.name]) is not None})

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        import pyarrow as pa

        from regdiag.workflows.workspace import Workspace

        typed, formats = self._typed, self.destination.formats
        if (typed["memory"] or default_memory()) <= _TIGHT_MEMORY:
            # Arrow's own allocator is a little quicker, but holds on to about 100 MB that it has freed.
            pa.set_memory_pool(pa.system_memory_pool())
        with (
            ExitStack() as spools,  # entered first, so that they outlast the workers that read them
            terminal_progress(typed["quiet"]) as progress,
            start_runner(typed["threads"], typed["memory"], typed["scheduler"], progress) as runner,
        ):
            yield Workspace(
                runner,
                spools,
                partial(refuse_overwriting, self.destination.paths),
                wants_figures=self.destination.wants_figures,
                wants_sections=not formats.issubset(DATA_FORMATS),
                wants_saved_fit="json" in formats,
            )

    def deliver(self, report: "Report") -> None:
        invocation = command_line(["regdiag", *self._context.meta["arguments"]])
        deliver(replace(report, invocation=invocation).spelt(Flags()), self.destination)
        if report.gate:
            raise GateTripped(report.gate)
