"""What every command does round its own work: settle the output, start a runner, deliver the report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from regdiag.engine.resources import default_memory
from regdiag.engine.starting import start_runner
from regdiag.options.commands import options_of, run_options_of
from regdiag.options.shared import RunOptions
from regdiag.records import replace
from regdiag.render.command_lines import Flags, command_line
from regdiag.render.delivery import DATA_FORMATS, deliver
from regdiag.render.destination import Destination, destination_of
from regdiag.render.files import refuse_overwriting
from regdiag.render.progress import terminal_progress

if TYPE_CHECKING:
    from regdiag.commands.shared.workspace import Workspace

_LARGEST_REUSED = 30 << 20


class GateTripped(Exception):
    """A --fail-on condition holds. The report has been delivered."""


def run_command(command: str, data: str, formulas: Sequence[str], given: Mapping[str, Any]) -> None:
    """Run the command with the options that were given, and deliver its report."""
    new = given.get("new")
    destination = destination_of(command, given)
    if "-" in (data, new):
        refuse_overwriting(destination.paths, ["-"])
    options = options_of(command, formulas, given, has_new=new is not None)

    # The statistics are imported only now, so that help and completion are instant.
    from regdiag.commands import dispatch as commands

    inputs: list[str] = []
    with _workspace(run_options_of(given), destination, inputs) as workspace:
        report = commands.run(command, data, options, workspace, new)
        if "html" in destination.formats:
            from regdiag.commands.shared.record import for_the_record

            report = for_the_record(report, options, inputs)
        invocation = command_line(["regdiag", *click.get_current_context().meta["arguments"]])
        deliver(replace(report, invocation=invocation).spelt(Flags()), destination)
    if report.gate:
        raise GateTripped(report.gate)


@contextmanager
def _workspace(run: RunOptions, destination: Destination, inputs: list[str]) -> Iterator["Workspace"]:
    """`inputs` gains the files that are read."""
    from regdiag.commands.shared.workspace import Workspace

    def protect(paths: Sequence[str]) -> None:
        inputs.extend(paths)
        refuse_overwriting(destination.paths, paths)

    # Once it has freed a block this large, glibc keeps smaller ones for reuse, and does not fault them in anew.
    bytes(min(_LARGEST_REUSED, (run.memory or default_memory()) // 32))
    with (
        ExitStack() as spools,  # entered first, so that they outlast the workers that read them
        terminal_progress(run.quiet) as progress,
        start_runner(run.threads, run.memory, run.scheduler, progress) as runner,
    ):
        yield Workspace(
            runner,
            spools,
            protect,
            wants_figures=destination.wants_figures,
            wants_sections=not destination.formats.issubset(DATA_FORMATS),
            wants_saved_fit="json" in destination.formats,
        )
