"""Help screens with options in groups and with examples. The man pages are made from the same parts."""

from collections.abc import Mapping
from typing import Any

import click
from click.types import OptionHelpExtra

from regdiag.allowed import allowed
from regdiag.cli.values import click_type
from regdiag.render.files import blaming

EXIT_STATUSES = {
    "0": "Done.",
    "1": "A --fail-on gate tripped. The report is still written.",
    "2": "Bad usage, data or model. Nothing is written.",
    "70": "A bug in regdiag.",
    "129, 130, 143": "Stopped by SIGHUP, Ctrl-C or SIGTERM.",
    "141": "The reader of a pipe went away.",
}


class GroupedOption(click.Option):
    def __init__(self, *arguments: Any, group: str = "Options", **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group

    def get_help_extra(self, ctx: click.Context) -> OptionHelpExtra:
        """Without click's notes such as [x>=0]."""
        return {}


class Command(click.Command):
    def __init__(self, *arguments: Any, examples: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.examples = examples
        for parameter in self.params:
            if values := allowed(str(self.name), str(parameter.name)):
                parameter.type = click_type(values)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click keeps only the last value of a repeated option, which would drop a filter or a restriction unseen."""
        given = [] if ctx.resilient_parsing else self.make_parser(ctx).parse_args(list(args))[2]
        for each in given:
            states_the_model = isinstance(each, GroupedOption) and each.group not in (
                "Inference",
                "Reading",
                "Running",
                "Output",
            )
            is_text = isinstance(each.type, click.types.StringParamType | click.Path)
            if states_the_model and is_text and not each.multiple and given.count(each) > 1:
                joins = {"CONDITION": "&", "TERMS": "+", "EQUATIONS": ",", "B1=X,...": ","}.get(each.metavar or "")
                hint = f" Join the two with '{joins}'." if joins else ""
                raise click.UsageError(f"{each.opts[-1]} is given twice.{hint}", ctx)
        with blaming("to standard output"):  # --help and --version are printed from here
            return super().parse_args(ctx, args)

    def option_groups(self, context: click.Context) -> dict[str, list[tuple[str, str]]]:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(context):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(record)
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
