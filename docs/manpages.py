"""The man pages, made from the same definitions as --help."""

import inspect
import re
import textwrap

import click

from regdiag import __version__
from regdiag.cli.help import EXIT_STATUSES, Command
from regdiag.cli.main import regdiag

DATE = "2027-01-01"

ENVIRONMENT = {
    "NO_COLOR": "If set, no colour is used.",
    "COLUMNS": "The width of tables.",
    "TMPDIR": "Where piped or compressed input, and data beyond --memory, are kept during a run.",
}


def man_pages() -> dict[str, str]:
    """By file name."""
    commands = {"regdiag": regdiag} | {f"regdiag {name}": command for name, command in regdiag.commands.items()}
    names = [name.replace(" ", "-") for name in commands]
    return {f"{name}.1": page(typed, commands[typed], names) for name, typed in zip(names, commands, strict=True)}


def page(typed: str, command: Command, all_names: list[str]) -> str:
    name, context = typed.replace(" ", "-"), click.Context(command, help_option_names=["-h", "--help"])
    summary = command.get_short_help_str(80).rstrip(".")
    lines = [f'.TH {name.upper()} 1 {DATE} "regdiag {__version__}" "regdiag manual"']
    lines += [".SH NAME", f"{escaped(name)} \\- {escaped(summary[0].lower() + summary[1:])}"]
    lines += [".SH SYNOPSIS", f".B {typed}", escaped(" ".join(command.collect_usage_pieces(context)))]
    lines += [".SH DESCRIPTION", "\n.PP\n".join(map(filled, inspect.cleandoc(command.help).split("\n\n")))]
    if isinstance(command, click.Group):
        lines += [".SH COMMANDS", *definitions({each: sub.short_help for each, sub in command.commands.items()})]
    lines.append(".SH OPTIONS")
    for group, records in command.option_groups(context).items():
        if not isinstance(command, click.Group):
            lines.append(f".SS {group}")
        lines += definitions(dict(records))
    lines.append(".SH EXAMPLES")
    for place, (purpose, example) in enumerate(command.examples.items()):
        if place:
            lines.append(".PP")
        lines += [filled(f"{purpose}:"), ".IP", ".EX", escaped(example), ".EE"]
    lines += [".SH ENVIRONMENT", *definitions(ENVIRONMENT), ".SH EXIT STATUS", *definitions(EXIT_STATUSES)]
    lines += [".SH SEE ALSO", ",\n".join(f".BR {escaped(other)} (1)" for other in all_names if other != name)]
    return "\n".join(lines) + "\n"


def definitions(meanings: dict[str, str]) -> list[str]:
    return [line for term, meaning in meanings.items() for line in (".TP", f"\\fB{escaped(term)}\\fR", filled(meaning))]


def filled(text: str) -> str:
    return "\n".join(map(escaped, textwrap.wrap(" ".join(text.split()), 60, break_on_hyphens=False)))


def escaped(text: str) -> str:
    """So that what is copied from the page is what a shell needs."""
    signs = {"\\": "\\e", "-": "\\-", "'": "\\(aq", '"': "\\(dq", "~": "\\(ti", "^": "\\(ha", "`": "\\(ga", "…": "..."}
    plain = re.sub(r"[^\x00-\x7f]", lambda letter: f"\\[u{ord(letter[0]):04X}]", text.translate(str.maketrans(signs)))
    return "\\&" + plain if plain.startswith(".") else plain
