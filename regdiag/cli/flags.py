"""A command's declared options as click's parameters."""

from collections.abc import Mapping
from typing import Any

import click
from click.shell_completion import CompletionItem

from regdiag.cli.completion import complete_column, complete_list, complete_terms
from regdiag.cli.help import Command
from regdiag.cli.running import run_command
from regdiag.declaring.fields import INFERENCE, OUTPUT, OWN, READING, RUNNING, Declaration
from regdiag.declaring.values import Choice, Column, File, Switch, Terms, Text
from regdiag.options.commands import COMMANDS, refuse_if_known, taken_by
from regdiag.options.shared import ManyOptions, NewRowsOptions
from regdiag.options.test import GRS
from regdiag.render.command_lines import flag

_LAST_VALUE_WINS = (INFERENCE, READING, RUNNING, OUTPUT)


class _Flag(click.Option):
    """click only splits the words. The declaration reads them, as it does Python's values."""

    def __init__(self, keyword: str, declared: Declaration, group: str) -> None:
        super().__init__(
            [*filter(None, [declared.short]), flag(keyword), keyword],
            is_flag=isinstance(declared.value, Switch) or None,  # False would make the value optional
            multiple=declared.repeats,
            metavar=declared.value.metavar,
            help=declared.help.replace("{choices}", "..."),  # a shell shows it, and must not wait for a registry
        )
        self.keyword, self.declared, self.group = keyword, declared, group

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        value, help = self.declared.value, self.declared.help
        if isinstance(value, Choice):
            help = help.replace("{choices}", ", ".join(value.choices))
        listed = [f"{title.capitalize()}: {', '.join(names)}." for title, names in _listed(self).items()]
        return f"{', '.join(self.opts)} {value.metavar}".rstrip(), " ".join([help, *listed])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        match self.declared.value:
            case File():
                return [CompletionItem(incomplete, type="file")]
            case Choice(choices=choices):
                words = [choice for choice in choices if choice.startswith(incomplete.lower())]
            case Column():
                words = complete_column(ctx, self, incomplete)
            case Terms():
                words = complete_terms(ctx, self, incomplete)
            case _ if listed := [name for names in _listed(self).values() for name in names]:
                tests = [name for names in _tests().values() for name in names]
                others = ["all"] if self.keyword == "test" else ["violated", "caution", *listed]
                words = complete_list([*others, *tests], incomplete)
            case _:
                words = []
        return list(map(CompletionItem, words))


class _Subcommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            try:
                given = self.make_parser(ctx).parse_args(list(args))[2]
            except click.NoSuchOption as unknown:
                keyword = unknown.option_name.removeprefix("--").replace("-", "_")
                if flag(keyword) == unknown.option_name:
                    refuse_if_known(str(self.name), "lambda_" if keyword == "lambda" else keyword)
                raise
            for parameter in given:
                if isinstance(parameter, _Flag) and given.count(parameter) > 1:
                    _refuse_repeating(parameter, ctx)
        return super().parse_args(ctx, args)


def command(name: str, summary: str, description: str, examples: Mapping[str, str]) -> Command:
    kind, taken = COMMANDS[name], taken_by(name)

    def run(data: str, formula: str | tuple[str, ...] | None, **typed: Any) -> None:
        given = {keyword: taken[keyword].parse(keyword, words) for keyword, words in typed.items() if words is not None}
        run_command(name, data, [formula] if isinstance(formula, str) else formula or [], given)

    parameters: list[click.Parameter] = [
        click.Argument(["data"], type=click.Path(readable=False)),
        click.Argument(
            ["formula"],
            required=not issubclass(kind, NewRowsOptions),
            nargs=-1 if issubclass(kind, ManyOptions) else 1,
            shell_complete=complete_terms,
        ),
        *(_Flag(keyword, taken[keyword], "Commonest options") for keyword in kind.COMMONEST),
        *(
            _Flag(keyword, declared, f"More for {name}" if declared.group == OWN else declared.group)
            for keyword, declared in taken.items()
            if keyword not in kind.COMMONEST
        ),
    ]
    return _Subcommand(name, callback=run, params=parameters, short_help=summary, help=description, examples=examples)


def _refuse_repeating(parameter: _Flag, context: click.Context) -> None:
    """click keeps only the last value, which would drop a filter or a restriction unseen."""
    declared = parameter.declared
    # A second query, meant for the new rows, would choose the fitted ones too.
    last_wins = declared.group in _LAST_VALUE_WINS and parameter.keyword != "query"
    if isinstance(declared.value, Text) and not (declared.repeats or last_wins):
        hint = f" Join the two with '{declared.value.joint}'." if declared.value.joint else ""
        raise click.UsageError(f"{parameter.opts[-1]} is given twice.{hint}", context)


def _listed(parameter: _Flag) -> dict[str, list[str]]:
    """The names that an option takes from the statistics, which are slow to import."""
    if parameter.keyword == "test":
        return _tests()
    if parameter.keyword == "fail_on" and parameter.multiple:
        from regdiag.verdicts.verdict import ASSUMPTIONS

        return {"assumptions": list(ASSUMPTIONS)}
    return {}


def _tests() -> dict[str, list[str]]:
    """By assumption."""
    from regdiag.diagnostics.catalogue import CATALOGUE
    from regdiag.prediction.backtest.statistics import FORECAST_TESTS

    tests: dict[str, list[str]] = {}
    for name, diagnostic in CATALOGUE.items():
        if diagnostic.assumption:
            tests.setdefault(diagnostic.assumption, []).append(name)
    return tests | {"forecasts": [name for name in FORECAST_TESTS if name not in CATALOGUE], "several responses": [GRS]}
