"""Help screens with options in groups and with examples. The man pages are made from the same parts."""

from collections.abc import Mapping
from typing import Any

import click

from regdiag.render.files import blaming

EXIT_STATUSES = {
    "0": "Done.",
    "1": "A --fail-on gate tripped. The report is still written.",
    "2": "Bad usage, data or model. Nothing is written.",
    "70": "A bug in regdiag.",
    "129, 130, 143": "Stopped by SIGHUP, Ctrl-C or SIGTERM.",
    "141": "The reader of a pipe went away.",
}


class Command(click.Command):
    def __init__(self, *arguments: Any, examples: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.examples = examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with blaming("to standard output"):  # --help and --version are printed from here
            return super().parse_args(ctx, args)

    def option_groups(self, context: click.Context) -> dict[str, list[tuple[str, str]]]:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(context):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
                # click's own --help joins the last group
                groups.setdefault(getattr(parameter, "group", next(reversed(groups), "Options")), []).append(record)
        return groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in self.option_groups(ctx).items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for purpose, command in self.examples.items():
                formatter.write_text(f"{purpose}:")
                formatter.write(f"    {command}\n")
        with formatter.section("Exit status"):
            formatter.write_dl(list(EXIT_STATUSES.items()))


class Group(Command, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)
